package org.privsdk.demo;

import android.app.Activity;
import android.text.SpannableString;
import android.text.style.LocaleSpan;
import android.view.View;
import android.view.ViewGroup;
import android.widget.Button;
import android.widget.TextView;
import java.util.Locale;
import java.util.Map;
import java.util.function.Consumer;
import org.privsdk.android.Attempt;
import org.privsdk.android.Live;
import org.privsdk.android.Study;
import org.privsdk.study.Task;

/** The top of the main screen: the day's tasks, then one task's instructions, and only then its recording. */
final class Tasks {
    private final Activity screen;
    private final Study study;
    private final Consumer<Runnable> withPermission;
    /** The task whose instructions are being read. */
    private Task chosen;
    /** The try before it was chosen. Another one means that it has ended, perhaps with the microphone never on. */
    private Attempt earlier;

    Tasks(Activity screen, Study study, Consumer<Runnable> withPermission) {
        this.screen = screen;
        this.study = study;
        this.withPermission = withPermission;
        screen.findViewById(R.id.finish).setOnClickListener(view -> study.finishTask());
        screen.findViewById(R.id.back).setOnClickListener(view -> choose(null));
    }

    void list(Map<Task, Boolean> due) {
        ViewGroup list = screen.findViewById(R.id.tasks);
        // The buttons are kept, or else a slow tap and a screen reader's place would be lost at each refresh.
        while (list.getChildCount() < due.size()) {
            screen.getLayoutInflater().inflate(R.layout.task, list);
        }
        list.removeViews(due.size(), list.getChildCount() - due.size());
        int place = 0;
        for (Task task : due.keySet()) {
            boolean isDue = due.get(task);
            Button button = (Button) list.getChildAt(place++);
            String title = StudyText.title(screen, task);
            say(button, isDue ? title : screen.getString(R.string.task_done, title));
            button.setOnClickListener(view -> offer(task, isDue));
        }
    }

    void refresh() {
        Live live = study.live();
        Task recorded = live.isMicrophoneOn() ? live.task() : null;
        boolean hasEnded = live.attempt() != null && live.attempt() != earlier;
        if (recorded != null || hasEnded || !study.hasConsent()) {
            chosen = null;
        }
        Task task = recorded == null ? chosen : recorded;
        Attempt attempt = task == null ? live.attempt() : null;
        showIf(R.id.feedback, attempt != null);
        say(screen.findViewById(R.id.feedback), attempt == null ? "" : Feedback.of(screen, attempt));
        showIf(R.id.tasks, task == null);
        showIf(R.id.prompt, task != null);
        showIf(R.id.how, task != null);
        showButton(R.id.start, chosen != null);
        showButton(R.id.back, chosen != null);
        showButton(R.id.finish, recorded != null);
        screen.findViewById(R.id.recording).setKeepScreenOn(task != null);
        if (task != null) {
            // So that a screen reader speaks it in its own language.
            SpannableString prompt = new SpannableString(task.prompt());
            prompt.setSpan(new LocaleSpan(Locale.forLanguageTag(task.language())), 0, prompt.length(), 0);
            say(screen.findViewById(R.id.prompt), prompt);
            say(screen.findViewById(R.id.how), recorded != null
                    ? screen.getString(R.string.task_speak)
                    : screen.getResources().getQuantityString(R.plurals.task_how, task.seconds(), task.seconds()));
        }
    }

    private void offer(Task task, boolean isDue) {
        screen.findViewById(R.id.start).setOnClickListener(view -> withPermission.accept(() -> {
            Reminder.dismiss(screen);
            if (isDue) {
                study.record(task);
            } else {
                study.redo(task);
            }
            // A second tap would start the recording again.
            Steady.ignoreRepeats(view);
        }));
        choose(task);
    }

    private void choose(Task task) {
        chosen = task;
        earlier = study.live().attempt();
        refresh();
    }

    private void showButton(int id, boolean visible) {
        View button = screen.findViewById(id);
        if (visible != (button.getVisibility() == View.VISIBLE)) {
            // It may take the place of the button that was just tapped.
            Steady.ignoreRepeats(button);
            // With large text, the start of the prompt and the outcome would be out of sight.
            screen.findViewById(R.id.page).scrollTo(0, 0);
        }
        showIf(id, visible);
    }

    private void showIf(int id, boolean visible) {
        screen.findViewById(id).setVisibility(visible ? View.VISIBLE : View.GONE);
    }

    /** A screen reader would announce the same words again. */
    static void say(TextView view, CharSequence text) {
        if (!text.toString().contentEquals(view.getText())) {
            view.setText(text);
        }
    }
}
