package com.example;

import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.StandardCharsets;

/** Classes that differ only in their names take turns at the same addresses. */
public class Plugins extends ClassLoader {
    public static class Plugin00000 implements Runnable {
        @Override
        public void run() {
            Reads.read();
        }
    }

    Class<?> define(int number) throws IOException {
        String name = String.format("Plugin%05d", number);
        try (InputStream file = Plugins.class.getResourceAsStream("Plugins$Plugin00000.class")) {
            byte[] bytes = new String(file.readAllBytes(), StandardCharsets.ISO_8859_1)
                .replace("Plugin00000", name).getBytes(StandardCharsets.ISO_8859_1);
            return defineClass(null, bytes, 0, bytes.length);
        }
    }

    /** Unloads the last one first. Three names take turns, so each also comes back. */
    static void run(int number, int times) {
        System.gc();
        try {
            Runnable plugin = (Runnable) new Plugins().define(number % 3 + 1).getConstructor().newInstance();
            for (int i = 0; i < times; i++)
                plugin.run();
        } catch (IOException | ReflectiveOperationException error) {
            throw new IllegalStateException(error);
        }
    }
}
