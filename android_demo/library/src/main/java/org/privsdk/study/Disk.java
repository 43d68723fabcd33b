package org.privsdk.study;

import java.io.FileOutputStream;
import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;

/** Files that are either whole or absent, even after a power cut. */
final class Disk {
    private Disk() {}

    static String read(Path file) throws IOException {
        return new String(Files.readAllBytes(file), StandardCharsets.UTF_8);
    }

    static void write(Path file, String text) throws IOException {
        write(file, text.getBytes(StandardCharsets.UTF_8));
    }

    /** The caller holds the folder's lock, so one temporary name will do, and a crash leaves no litter. */
    static void write(Path file, byte[] content) throws IOException {
        Path temporary = file.resolveSibling("partial");
        try (FileOutputStream output = new FileOutputStream(temporary.toFile())) {
            output.write(content);
            output.getFD().sync();
        }
        Files.move(temporary, file, StandardCopyOption.ATOMIC_MOVE);
        sync(file.getParent());
    }

    static void sync(Path folder) throws IOException {
        try (FileChannel channel = FileChannel.open(folder)) {
            channel.force(true);
        }
    }
}
