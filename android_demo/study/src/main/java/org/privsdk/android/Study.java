package org.privsdk.android;

import android.annotation.SuppressLint;
import android.content.Context;
import android.content.Intent;
import android.net.Uri;
import android.os.Handler;
import android.os.Looper;
import androidx.work.WorkManager;
import java.io.File;
import java.nio.file.Path;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;
import org.privsdk.Card;
import org.privsdk.Measures;
import org.privsdk.PrivsdkException;
import org.privsdk.SpeakerModel;
import org.privsdk.study.Description;
import org.privsdk.study.Device;
import org.privsdk.study.Link;
import org.privsdk.study.Status;
import org.privsdk.study.Task;
import org.privsdk.study.Transport;

/**
 * This phone's part in a study: joining, recording in a foreground service, and uploading through WorkManager.
 * Call it on the main thread of the app's main process, except where a method says that it reads the disk.
 * Its futures complete on the main thread, and fail with a {@link PrivsdkException} of one line.
 */
public final class Study {
    // It holds the application's context, which leaks nothing.
    @SuppressLint("StaticFieldLeak")
    private static @Nullable Study instance;

    final Context context;
    final Handler main = new Handler(Looper.getMainLooper());
    final Live live = new Live(main);
    final Choices choices;
    /** What the next command to record a task means. */
    @Nullable Task requested;

    boolean isRedoRequested;

    final Path folder;
    final Path models;
    final Map<String, Card> cards = new ConcurrentHashMap<>();
    volatile Transport transport = Transport.HTTP;
    private @Nullable Measures measures;
    private @Nullable SpeakerModel speakerModel;

    private Study(Context context) {
        this.context = context;
        File root = context.getNoBackupFilesDir();
        folder = root.toPath().resolve("study");
        models = root.toPath().resolve("study-models");
        choices = new Choices(new File(root, "study-choices.properties"));
        Notices.createChannels(context);
    }

    public static synchronized Study of(Context context) {
        if (instance == null || instance.context != context.getApplicationContext()) {
            instance = new Study(context.getApplicationContext());
        }
        return instance;
    }

    /** Sends all requests through this. Call it in {@code Application.onCreate}, as uploads run without a screen. */
    public void setTransport(Transport transport) {
        this.transport = transport;
    }

    /** Returns the text of the link that opened the app or was shared with it, or null. */
    public static @Nullable String linkIn(Intent intent) {
        Uri data = intent.getData();
        if (data != null) {
            boolean isWrapped = "privsdk".equals(data.getScheme()) && data.isHierarchical();
            return isWrapped ? data.getQueryParameter("link") : data.toString();
        }
        CharSequence shared = intent.getCharSequenceExtra(Intent.EXTRA_TEXT);
        // A browser or a mail app shares a title or a greeting along with the link.
        return shared == null ? null : shared.toString().replaceFirst("(?is)^.*?(https?://\\S+/join#\\S+).*$", "$1");
    }

    /**
     * Gets what a consent screen should show. It asks the link's server for its tasks, or for a model that the app
     * lacks, and joins nothing.
     */
    public CompletableFuture<Invitation> preview(String link) {
        return inBackground(() -> kindOf(Link.parse(link)).invite());
    }

    /** Joins, once the participant has agreed, or renews the token. Uploads begin. */
    public CompletableFuture<Invitation> join(String link, boolean allowsListening) {
        return join(() -> kindOf(Link.parse(link)).invite(), false, allowsListening);
    }

    /** The same, after showing the text of the invitation's {@link Description#consent}. The study records that too. */
    public CompletableFuture<Invitation> join(Invitation shown, boolean allowsListening) {
        return join(() -> shown, shown.description() != null, allowsListening);
    }

    private CompletableFuture<Invitation> join(Supplier<Invitation> invite, boolean showedForm, boolean allowsListening) {
        stop();
        return inBackground(() -> {
            Invitation invitation = invite.get();
            Device device = kindOf(invitation.link()).device();
            try {
                if (showedForm) {
                    device.enrolHavingShown(invitation.link(), invitation.description());
                } else {
                    device.enrol(invitation.link(), invitation.description());
                }
                choices.consent(allowsListening && invitation.asksForListening());
                choices.setMessage("");
            } finally {
                // Upload after a refusal too: the new token may let an unfinished withdrawal finish.
                upload();
            }
            return invitation;
        });
    }

    /** Changes what the participant allows. Outside a study it lets them try the microphone, and nothing is kept. */
    public void consent(boolean allowsListening) {
        if (!allowsListening) {
            stop();
        }
        choices.consent(allowsListening);
    }

    /** Returns whether the microphone may be opened. A withdrawal ends that, also one by the researcher. */
    public boolean hasConsent() {
        return choices.hasConsented();
    }

    public boolean allowsListening() {
        return choices.allowsListening();
    }

    /** Starts or resumes listening by the study's duty cycle. Android allows it only while the app is on the screen. */
    public void listen() {
        command(RecordingService.LISTEN);
    }

    /** Records a task, while the app is on the screen. Listening waits meanwhile. */
    public void record(Task task) {
        requested = task;
        isRedoRequested = false;
        command(RecordingService.TASK);
    }

    /** Records a task again. In a study that follows change, a usable recording takes the place of today's. */
    public void redo(Task task) {
        record(task);
        isRedoRequested = true;
    }

    /** Ends a task before its time, and keeps it. */
    public void finishTask() {
        if (live.serving) {
            command(RecordingService.FINISH);
        }
    }

    /** Closes the microphone until {@link #listen}. The study learns that this is why data is missing. */
    public void pause() {
        if (live.serving) {
            command(RecordingService.PAUSE);
        }
    }

    /** Closes the microphone and ends the service. What was heard is queued. */
    public void stop() {
        choices.setListening(Listening.OFF);
        context.stopService(new Intent(context, RecordingService.class));
        TurnAlarm.cancel(context);
        Notices.cancel(context, Notices.RESUME);
        live.changed();
    }

    /** Returns the participant's choice. After a reboot it can be on while {@link Live#isServing} is not. */
    public Listening listening() {
        return choices.listening();
    }

    /** Stops, deletes the baselines and what is unsent, and has the server delete the rest when it can be reached. */
    public CompletableFuture<Status> withdraw() {
        endConsent();
        return leave(Device::withdraw);
    }

    /** Withdraws with a link whose consent form the participant has declined, or that never joined on this phone. */
    public CompletableFuture<Status> withdraw(String link) {
        return leave(device -> {
            device.withdraw(Link.parse(link));
            if (device.status().isWithdrawing()) {
                main.post(this::endConsent);
            }
        });
    }

    /** Stops for good, and deletes the baselines and what is unsent. The study keeps what it has, until {@link #withdraw}. */
    public CompletableFuture<Status> stopAndKeep() {
        endConsent();
        return leave(Device::stop);
    }

    /** The same with a link, as in {@link #withdraw(String)}. */
    public CompletableFuture<Status> stopAndKeep(String link) {
        return leave(device -> device.stop(Link.parse(link)));
    }

    private CompletableFuture<Status> leave(Consumer<Device> way) {
        return inBackground(() -> {
            way.accept(anyDevice());
            upload();
            return heedEnding();
        });
    }

    /** Ends the consent to record if the participant has stopped, here or elsewhere. */
    Status heedEnding() {
        Status status = anyDevice().status();
        if (hasConsent() && status.stop() != null) {
            main.post(this::endConsent);
        }
        return status;
    }

    /** Asks the study for news, such as new tasks or a withdrawal on another phone. Call it when the app is opened. */
    public CompletableFuture<Status> refresh() {
        return inBackground(() -> {
            Device device = anyDevice();
            if (device.link() != null && !device.refresh()) {
                forgetStudy(context.getString(R.string.privsdk_withdrawn));
            }
            return heedEnding();
        });
    }

    /** Uploads as soon as there is a network, and from then on whenever something is due. Joining calls it. */
    public void upload() {
        UploadWorker.schedule(context);
    }

    public Live live() {
        return live;
    }

    /** Returns what the last contact with the server has to tell the participant. It is mostly empty. */
    public String message() {
        return choices.message();
    }

    /** Returns the terms of the study that this phone is in, or null. It reads the disk. */
    public @Nullable Invitation joined() {
        Device device = anyDevice();
        Link link = device.link();
        return link == null || device.status().isWithdrawing() ? null : new Invitation(kindOf(link), device().description());
    }

    /** Returns the study's own tasks, if it has any. It reads the disk. */
    public List<Task> tasks() {
        Description description = anyDevice().description();
        return description == null ? Collections.emptyList() : description.tasks();
    }

    /** Returns whether one of {@link #tasks} is due, or one of the app's own is not done today. It reads the disk. */
    public boolean isDue(Task task) {
        return kindOf(anyDevice().link()).isDue(task);
    }

    /** Returns the queue and the budget. It reads the disk, as do all of its methods. */
    public Device device() {
        return kindOf(anyDevice().link()).device();
    }

    /** The researcher or another phone can withdraw a participant too, and then the listening must end. */
    void forgetStudy(String message) {
        WorkManager.getInstance(context).cancelUniqueWork(UploadWorker.HOURLY);
        main.post(() -> {
            endConsent();
            choices.setMessage(message);
        });
    }

    void endConsent() {
        stop();
        choices.forget();
        live.begin(null);
    }

    synchronized Measures measures() {
        if (measures == null) {
            measures = BundledModels.measures(context);
        }
        return measures;
    }

    synchronized SpeakerModel speakerModel() {
        if (speakerModel == null) {
            speakerModel = BundledModels.speakerModel(context);
        }
        return speakerModel;
    }

    /** The kind of study is chosen here, and nowhere else. */
    StudyKind kindOf(@Nullable Link link) {
        return link != null && link.level().followsChange() ? new ChangeStudy(this, link) : new VectorStudy(this, link);
    }

    /** Whatever the study's model, this device can send the queue and withdraw. */
    Device anyDevice() {
        return Device.forChange(folder, measures()).through(transport);
    }

    /** With noise there is no record yet, and no upload starts: its time would show when the participant spoke. */
    void announce(@Nullable String record) {
        live.showRecord(record);
        if (record != null) {
            upload();
        }
    }

    /** Queues the features that were heard, unless they wait for the end of a period with noise. */
    void flush() {
        if (device().status().epsilon() == 0 && device().flush() > 0) {
            upload();
        }
    }

    private void command(String action) {
        context.startService(RecordingService.intent(context, action));
    }

    private <T> CompletableFuture<T> inBackground(Supplier<T> work) {
        CompletableFuture<T> future = new CompletableFuture<>();
        new Thread(() -> {
            try {
                T result = work.get();
                main.post(() -> future.complete(result));
            } catch (PrivsdkException error) {
                main.post(() -> future.completeExceptionally(error));
            }
            live.changed();
        }, "privsdk study").start();
        return future;
    }
}
