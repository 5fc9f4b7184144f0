package com.example;

import com.sun.nio.file.ExtendedOpenOption;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.PrintStream;
import java.nio.ByteBuffer;
import java.nio.MappedByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Paths;
import java.nio.file.StandardOpenOption;
import java.util.concurrent.ThreadFactory;
import java.util.function.IntConsumer;
import java.util.stream.IntStream;

/**
 * Reads DATA TRUTH CASE[=COUNT]...: each read is of a new block, and TRUTH gets the JVM's own stack
 * trace of the line that makes it. After every few hundred, and at the case "pause", it prints the
 * last block's number and waits for a line of input, unless that has ended.
 */
public class Reads {
    static final int BLOCK = 4096, BETWEEN_PAUSES = 400;
    static final ByteBuffer buffer = ByteBuffer.allocateDirect(2 * BLOCK).alignedSlice(BLOCK);
    static final byte[] page = new byte[BLOCK];
    static String path, current;
    static FileChannel direct;
    static MappedByteBuffer mapped;
    static PrintStream truth;
    static int block, paused;
    static volatile long sink;

    /** Returns the offset to read. */
    static int note(Throwable here) {
        StringBuilder line = new StringBuilder(current).append(' ').append(++block);
        for (StackTraceElement frame : here.getStackTrace())
            line.append(' ').append(frame.getClassName()).append('.').append(frame.getMethodName())
                .append(':').append(frame.getFileName()).append(':').append(frame.getLineNumber());
        truth.println(line);
        return block * BLOCK;
    }

    static void pause() throws IOException {
        System.out.println("paused at " + (paused = block) + ".");
        System.in.read();
    }

    public static void read() {
        try {
            direct.read(buffer.clear(), note(new Throwable())); // the read
        } catch (IOException error) {
            throw new IllegalStateException(error);
        }
    }

    static void index(int i) {
        if (i % 3 == 0)
            read();
        else
            read();
    }

    static void descend(int depth, int i) {
        if (depth > 0)
            descend(depth - 1, i);
        else
            index(i);
    }

    static synchronized void manyArguments(long a, long b, long c, long d, long e, long f, long g,
                                           long h, long j, int i) {
        sink = a + b + c + d + e + f + g + h + j;
        index(i);
    }

    static void mixed(int i) {
        switch (i % 4) {
        case 0:
            descend(i % 7, i);
            break;
        case 1:
            IntStream.of(i).forEach(n -> index(n));
            break;
        case 2:
            manyArguments(i, i, i, i, i, i, i, i, i, i);
            break;
        default:
            index(i);
        }
    }

    static class Store {
        void load(boolean changing) {
            if (changing)
                sink = Stores.another().hashCode();
            read();
        }
    }

    /** Code that took Store.load for the only one is thrown away, while on the stack, by this. */
    static class Stores {
        static Object another() {
            return new Store() {
                @Override
                void load(boolean changing) {}
            };
        }
    }

    static final Store[] stores = {new Store()};
    static boolean changing;

    static void deoptimized(int i) {
        stores[0].load(false);
        notInlined();
    }

    static void notInlined() {
        stores[0].load(changing);
    }

    static native void readNatively(String path, int offset);

    static native void callBack();

    static void jni(int i) {
        if (i % 2 == 0)
            readNatively(path, note(new Throwable()));
        else
            callBack();
    }

    static void touch(int i) {
        sink = mapped.get(note(new Throwable())); // the fault
    }

    /** No call lies between these accesses, so each trace is taken some lines before its own. */
    static void adjacent(int i) {
        int a = note(moved(new Throwable(), 2)), b = note(moved(new Throwable(), 3));
        int c = note(moved(new Throwable(), i % 2 == 0 ? 4 : 6));
        long sum = mapped.get(a);
        sum += mapped.getInt(b);
        if (i % 2 == 0)
            sum *= mapped.getShort(c);
        else
            sum -= mapped.getLong(c + 8);
        sink = sum;
    }

    static int word(ByteBuffer from, int at) {
        return from.getInt(at); // the word
    }

    /** The compiler moves the checks out of these loops. */
    static void scan(ByteBuffer from, int first, int second) {
        long sum = 0;
        for (int at = first; at < first + BLOCK; at++)
            sum += from.get(at); // the first loop
        for (int at = second; at < second + BLOCK; at += 4)
            sum += word(from, at); // the second loop
        sink = sum;
    }

    /** The last two blocks have been touched. Each loop meets a new one half way. */
    static void loops(int count) {
        final int half = BLOCK / 2, known = block * BLOCK - half;
        for (int i = 0; i < 1000; i++)
            scan(mapped, known, known);
        for (int i = 0; i < count; i++)
            scan(mapped, note(new Throwable()) - half, note(new Throwable()) - half);
    }

    static Throwable moved(Throwable here, int lines) {
        StackTraceElement[] trace = here.getStackTrace();
        trace[0] = new StackTraceElement(trace[0].getClassName(), trace[0].getMethodName(),
                                         trace[0].getFileName(), trace[0].getLineNumber() + lines);
        here.setStackTrace(trace);
        return here;
    }

    static void copy(int i) {
        mapped.position(note(new Throwable())).get(page);
    }

    static class Initialized {
        static {
            read();
        }
    }

    static void indirect() throws Exception {
        new Initialized();
        Reads.class.getMethod("read").invoke(null);
        run(Thread::new, () -> descend(100, 0));
        new Reads().größe𝒳();
    }

    void größe𝒳() {
        read();
    }

    static void run(ThreadFactory factory, Runnable work) throws InterruptedException {
        Thread thread = factory.newThread(work);
        thread.start();
        thread.join();
    }

    /** After a yield, the JVM brings a virtual thread's frames back only as it returns to them. */
    static void virtual(boolean yielding) throws Exception {
        Object builder = Thread.class.getMethod("ofVirtual").invoke(null);
        run((ThreadFactory) Class.forName("java.lang.Thread$Builder").getMethod("factory").invoke(builder),
            () -> {
                if (yielding)
                    Thread.yield();
                descend(3, 0);
            });
    }

    static void spin() {
        long sum = 0;
        for (int i = 0; i < 5_000_000; i++)
            sum = sum * 31 + i;
        sink = sum;
    }

    static void write() throws IOException {
        try (FileOutputStream log = new FileOutputStream(path + ".log")) {
            log.write(new byte[1 << 20]); // the write
        }
    }

    static void repeat(int count, IntConsumer work) throws IOException {
        for (int i = 0; i < count; i++) {
            work.accept(i);
            if (block - paused >= BETWEEN_PAUSES)
                pause();
        }
    }

    static void perform(int count) throws Exception {
        switch (current) {
        case "mixed": repeat(count, Reads::mixed); break;
        case "deoptimized":
            repeat(count, i -> { changing = i == count - 9; deoptimized(i); });
            break;
        case "jni":
            System.loadLibrary("reads");
            repeat(count, Reads::jni);
            break;
        case "touch": repeat(count, Reads::touch); break;
        case "adjacent": repeat(count, Reads::adjacent); break;
        case "loops": loops(count); break;
        case "copy": repeat(count, Reads::copy); break;
        case "indirect": indirect(); break;
        case "unloaded": repeat(count, i -> Plugins.run(i, 1)); break;
        case "compiled-and-unloaded": repeat(count, i -> Plugins.run(i, 40)); break;
        case "virtual": virtual(false); break;
        case "resumed": virtual(true); break;
        case "spin": repeat(count, i -> spin()); break;
        case "write": write(); break;
        case "pause": pause(); break;
        case "halt": Runtime.getRuntime().halt(0); break;
        default: throw new IllegalArgumentException(current);
        }
    }

    public static void main(String[] arguments) throws Exception {
        path = arguments[0];
        truth = new PrintStream(new FileOutputStream(arguments[1]), true, "UTF-8");
        direct = FileChannel.open(Paths.get(path), StandardOpenOption.READ, ExtendedOpenOption.DIRECT);
        mapped = FileChannel.open(Paths.get(path)).map(FileChannel.MapMode.READ_ONLY, 0, direct.size());
        for (int i = 2; i < arguments.length; i++) {
            String[] words = (arguments[i] + "=1").split("=");
            current = words[0];
            perform(Integer.parseInt(words[1]));
        }
    }
}
