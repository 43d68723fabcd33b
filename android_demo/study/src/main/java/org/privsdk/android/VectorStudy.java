package org.privsdk.android;

import java.nio.file.Path;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.privsdk.Card;
import org.privsdk.Extractor;
import org.privsdk.Features;
import org.privsdk.PrivsdkException;
import org.privsdk.Reason;
import org.privsdk.Voice;
import org.privsdk.study.Device;
import org.privsdk.study.Link;
import org.privsdk.study.Status;
import org.privsdk.study.Stretch;
import org.privsdk.study.StudyModel;
import org.privsdk.study.Task;

/** A study of vectors: the microphone gives features. Without a link it is a trial, and nothing is kept. */
final class VectorStudy extends StudyKind {
    /** A long turn is recorded in parts, each judged for noise by itself. */
    private static final int PART_SECONDS = 120;
    /** Just under five seconds. Saving more often would be slow, as each save waits for the disk. */
    private static final int HOPS_PER_SAVE = 26;

    private static final int HOPS_PER_PREVIEW = 10;

    private final String modelId;

    VectorStudy(Study study, @Nullable Link link) {
        super(study, link);
        modelId = link == null ? "default" : link.modelId();
    }

    @Override
    Device device() {
        return card() == null ? study.anyDevice() : new Device(study.folder, card()).through(study.transport);
    }

    @Override
    void fetchModel() {
        if (link != null && card() == null) {
            StudyModel.fetch(link, study.models, study.transport);
        }
    }

    @Override
    String privacy() {
        return requireCard().privacy();
    }

    @Override
    boolean isUnsealed() {
        return requireCard().sealing() == null;
    }

    @Override
    boolean isDue(Task task) {
        Status status = device().status();
        return !study.choices.isDoneToday(task) && !status.isClosed() && !status.isFinished();
    }

    @Override
    boolean record(Turn turn, Task task) {
        // Here a voiceprint serves only listening, so none is made of someone who has declined that.
        if (study.allowsListening()) {
            turn.learnVoice(task);
        }
        boolean isDone = extract(turn, task.name(), null, task.seconds());
        if (isDone) {
            study.choices.setDoneToday(task);
        }
        study.flush();
        return isDone;
    }

    @Override
    void listen(Turn turn) {
        Voice voice = link == null ? null : device().voice().forListening(study.speakerModel());
        extract(turn, null, voice, link == null ? Turn.LISTEN_SECONDS : link.listenSeconds());
    }

    /** A part ends with the study's period, so that the next period starts with a stream of its own. */
    static int partSeconds(int left, Instant began, int periodHours) {
        long length = periodHours * 3600L;
        return (int) Math.min(Math.min(left, PART_SECONDS), length - Math.floorMod(began.getEpochSecond(), length));
    }

    /** Returns whether the recording was whole, and held enough speech. */
    private boolean extract(Turn turn, @Nullable String task, @Nullable Voice voice, int seconds) {
        Path fetched = fetched();
        try (Extractor extractor = fetched != null ? Extractor.load(fetched) : BundledModels.load(study.context, modelId)) {
            Device device = new Device(study.folder, extractor.card());
            int windows = 0;
            for (int left = seconds; left > 0 && !turn.finished && !turn.isCut; ) {
                Instant began = Instant.now();
                int part = link != null ? partSeconds(left, began, link.periodHours()) : Math.min(left, PART_SECONDS);
                // A task that is killed is not saved: it stays due, and is recorded again as a whole.
                Stretch stretch = link != null && task == null ? device.beginStretch(began) : null;
                List<Features> heard = new ArrayList<>();
                Features features = Microphone.record(extractor, voice, sink -> turn.capture(part, sink), (hop, level, time) -> {
                    heard.add(hop);
                    if (stretch != null && heard.size() % HOPS_PER_SAVE == 0) {
                        turn.finished |= !study.hasConsent() || !stretch.save(Features.join(heard));
                    }
                    if (heard.size() % HOPS_PER_PREVIEW == 0 && study.live.isObserved()) {
                        study.live.showRecord(device.describe(Features.join(heard), task));
                    }
                    study.live.hop(hop, time);
                });
                if (!study.hasConsent()) {
                    return false;
                }
                // Part of a task cannot be compared with a whole one, so send only the reason.
                if (task != null && features.warnings().contains(Microphone.INTERRUPTED)) {
                    features = features.without(Reason.MICROPHONE_BUSY);
                } else if (task != null && turn.isCut && features.vectors().length > 0) {
                    features = features.without(Reason.PAUSED);
                } else if (features.isTooNoisy()) {
                    features = features.without(Reason.TOO_NOISY);
                }
                left -= part;
                windows += features.vectors().length;
                study.live.missing = features.reason() == null ? null : features.reason().text();
                study.live.showRecord(device.describe(features, task));
                if (stretch != null) {
                    stretch.end(features);
                } else if (link != null) {
                    device.add(features, task, began);
                }
            }
            boolean isEnough = windows >= extractor.card().minWindows();
            if (task != null && !isEnough && study.live.missing == null) {
                study.live.missing = "too little speech";
            }
            return isEnough && !turn.isCut;
        }
    }

    private Card requireCard() {
        if (card() == null) {
            throw new PrivsdkException("this app lacks the study's model " + modelId + "; connect to the internet");
        }
        return card();
    }

    private @Nullable Path fetched() {
        return link == null ? null : StudyModel.find(link, study.models);
    }

    /** Returns the card that the link pins, from the app or from an earlier fetch. */
    private @Nullable Card card() {
        return link == null ? null : study.cards.computeIfAbsent(modelId + " " + link.modelHash(), key -> {
            if (fetched() != null) {
                return StudyModel.card(fetched());
            }
            boolean isBundled = BundledModels.available(study.context).contains(modelId);
            Card card = isBundled ? BundledModels.card(study.context, modelId) : null;
            return card != null && card.hash().equals(link.modelHash()) ? card : null;
        });
    }
}
