import com.sun.nio.file.ExtendedOpenOption;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Paths;
import java.nio.file.StandardOpenOption;

/** CallPaths FILE COUNT PATHS: call_paths.c in Java, once to warm up and once to be measured. */
public class CallPaths {
    /** With main, readAll and the seven frames of Java 17's FileChannel.read, these make 30. */
    static final int LEVELS = 21;
    static final ByteBuffer block = ByteBuffer.allocateDirect(8192).alignedSlice(4096);
    static FileChannel file;

    static int left(int path, int levels) throws IOException {
        if (levels == 1)
            return file.read(block.clear(), 0);
        return (path & 1) != 0 ? left(path >> 1, levels - 1) : right(path >> 1, levels - 1);
    }

    static int right(int path, int levels) throws IOException {
        if (levels == 1)
            return file.read(block.clear(), 0);
        return (path & 1) != 0 ? left(path >> 1, levels - 1) : right(path >> 1, levels - 1);
    }

    static void readAll(int count, int paths) throws IOException {
        for (int i = 0; i < count; i++)
            left(i % paths, LEVELS);
    }

    public static void main(String[] arguments) throws IOException {
        file = FileChannel.open(Paths.get(arguments[0]), StandardOpenOption.READ,
                                ExtendedOpenOption.DIRECT);
        for (String stage : new String[] {"warm", "ended"}) {
            readAll(Integer.parseInt(arguments[1]), Integer.parseInt(arguments[2]));
            System.out.println(stage);
            System.in.read();
        }
    }
}
