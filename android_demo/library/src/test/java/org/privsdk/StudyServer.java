package org.privsdk;

import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertTrue;

import java.io.IOException;
import java.io.OutputStream;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/** The real {@code privsdk serve} on loopback. */
public final class StudyServer implements AutoCloseable {
    private final Path folder;
    private final int port;
    private final Process server;

    public StudyServer(Path folder) throws IOException, InterruptedException {
        this.folder = folder;
        try (ServerSocket free = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            port = free.getLocalPort();
        }
        admin("add-researcher", "researcher", "--password-stdin");
        server = command("serve", "--port", "" + port).redirectOutput(folder.resolve("log").toFile()).start();
        while (!listens(port)) {
            assertTrue("the server stopped", server.isAlive());
            Thread.sleep(50);
        }
    }

    /** Makes a study with these options, and one participant. */
    public Enrolment enrol(String... options) throws IOException, InterruptedException {
        Stream<String> words = Stream.of("add-study", "Voice diary", "--researcher", "researcher", "--consent", "v1");
        String study = admin(Stream.concat(words, Stream.of(options)).toArray(String[]::new));
        String line = admin("enrol", study, "P001", "--url", "http://127.0.0.1:" + port);
        return new Enrolment(study, line.substring(line.indexOf("http")));
    }

    public final class Enrolment {
        public final String link;
        private final String study;

        private Enrolment(String study, String link) {
            this.study = study;
            this.link = link;
        }

        /** Changes the consent form, and returns the link that replaces this one. */
        public String renew(String consent) throws IOException, InterruptedException {
            admin("edit-study", study, "--consent", consent);
            String line = admin("new-link", study, "P001", "--url", "http://127.0.0.1:" + port);
            return line.substring(line.indexOf("http"));
        }

        /** Returns the rows of the study's export. */
        public List<Map<String, String>> export() throws IOException, InterruptedException {
            Files.deleteIfExists(folder.resolve("export.csv"));
            admin("export", study, "-o", "export.csv");
            String[] lines = Samples.text(folder.resolve("export.csv")).substring(1).split("\r?\n");
            String[] columns = lines[0].split(",");
            List<Map<String, String>> rows = new ArrayList<>();
            for (String line : Arrays.copyOfRange(lines, 1, lines.length)) {
                // At the commas that are not within quotes.
                String[] cells = line.split(",(?=([^\"]*\"[^\"]*\")*[^\"]*$)", -1);
                Map<String, String> row = new HashMap<>();
                for (int index = 0; index < columns.length; index++) {
                    row.put(columns[index], cells[index]);
                }
                rows.add(row);
            }
            return rows;
        }
    }

    @Override
    public void close() {
        server.destroyForcibly();
    }

    private static boolean listens(int port) {
        try (Socket socket = new Socket(InetAddress.getLoopbackAddress(), port)) {
            return socket.isConnected();
        } catch (IOException notYet) {
            return false;
        }
    }

    private String admin(String... arguments) throws IOException, InterruptedException {
        ProcessBuilder builder = command("admin").redirectOutput(folder.resolve("out").toFile());
        builder.command().addAll(Arrays.asList(arguments));
        Process process = builder.start();
        try (OutputStream input = process.getOutputStream()) {
            input.write("a long enough password\n".getBytes(StandardCharsets.UTF_8));
        }
        assertEquals(0, process.waitFor());
        return Samples.text(folder.resolve("out")).trim();
    }

    private ProcessBuilder command(String... arguments) {
        List<String> words = new ArrayList<>(Arrays.asList(System.getProperty("privsdk.python"), "-m", "privsdk"));
        words.addAll(Arrays.asList(arguments));
        return new ProcessBuilder(words).directory(folder.toFile()).redirectError(ProcessBuilder.Redirect.INHERIT);
    }
}
