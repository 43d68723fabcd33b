package org.privsdk.study;

import static java.nio.file.StandardOpenOption.CREATE;
import static java.nio.file.StandardOpenOption.WRITE;

import com.google.gson.JsonObject;
import com.google.gson.JsonParseException;
import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import org.privsdk.PrivsdkException;

/**
 * Transactions without a database. One rename commits the state, with any debit and its record inside. The record
 * then moves to the queue; if the process dies first, the next transaction moves it before doing anything else.
 */
final class Store {
    /** File locks keep other processes out, but not other threads. */
    private static final Object THREADS = new Object();

    final Queue queue;
    private final Path folder;
    private final Path file;

    interface Work<T> {
        T on(State state) throws IOException;
    }

    interface Edit {
        void on(State state) throws IOException;
    }

    Store(Path folder) {
        this.folder = folder;
        file = folder.resolve("state.json");
        queue = new Queue(folder.resolve("queue"));
    }

    void change(Edit edit) {
        transact(state -> {
            edit.on(state);
            return null;
        });
    }

    /** If {@code work} throws, the state stays as it was. */
    <T> T transact(Work<T> work) {
        synchronized (THREADS) {
            // A thread that was told to stop must still be able to save, and an interrupt closes channels.
            boolean interrupted = Thread.interrupted();
            try {
                Files.createDirectories(folder.resolve("queue"));
                try (FileChannel channel = FileChannel.open(folder.resolve("lock"), CREATE, WRITE)) {
                    channel.lock();
                    return run(work);
                }
            } catch (IOException error) {
                throw new PrivsdkException(folder + ": cannot read or write (" + error + "); check the disk", error);
            } finally {
                if (interrupted) {
                    Thread.currentThread().interrupt();
                }
            }
        }
    }

    private <T> T run(Work<T> work) throws IOException {
        State state = load();
        settle(state);
        String before = state.toJson().toString();
        T result = work.on(state);
        String after = state.toJson().toString();
        if (!after.equals(before)) {
            Disk.write(file, after);
            settle(state);
        }
        return result;
    }

    /** A damaged state is never replaced by a fresh one, which would refill the budget. */
    private State load() throws IOException {
        try {
            return Files.notExists(file) ? new State() : State.fromJson(Json.parse(Disk.read(file)));
        } catch (JsonParseException | IllegalArgumentException | IllegalStateException | UnsupportedOperationException error) {
            throw new PrivsdkException(file + ": cannot be read (" + error.getMessage() + ")", error);
        }
    }

    private void settle(State state) throws IOException {
        if (!state.purging && state.outbox.isEmpty()) {
            return;
        }
        if (state.purging) {
            queue.delete("*");
        }
        for (JsonObject record : state.outbox) {
            queue.put(state.position++, record);
        }
        state.purging = false;
        state.outbox.clear();
        Disk.write(file, state.toJson().toString());
    }
}
