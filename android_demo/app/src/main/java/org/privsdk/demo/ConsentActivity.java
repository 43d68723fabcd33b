package org.privsdk.demo;

import android.app.Activity;
import android.content.Intent;
import android.os.Bundle;
import android.text.Editable;
import android.text.TextWatcher;
import android.view.View;
import android.widget.CheckBox;
import android.widget.EditText;
import android.widget.TextView;
import org.privsdk.study.Link;

/** Shows the terms, with a study's privacy budget, and enrols only when the participant agrees to those shown. */
public final class ConsentActivity extends Activity {
    private DemoApp app;
    private EditText field;
    private CheckBox passive;
    private View agree;
    private int edits;

    @Override
    protected void onCreate(Bundle saved) {
        super.onCreate(saved);
        app = (DemoApp) getApplication();
        setContentView(R.layout.consent);
        field = findViewById(R.id.link);
        passive = findViewById(R.id.passive);
        agree = findViewById(R.id.agree);
        findViewById(R.id.decline).setOnClickListener(view -> finish());
        field.setText(sharedLink(getIntent()));
        field.addTextChangedListener(new TextWatcher() {
            @Override
            public void beforeTextChanged(CharSequence text, int start, int count, int after) {}

            @Override
            public void onTextChanged(CharSequence text, int start, int before, int count) {}

            @Override
            public void afterTextChanged(Editable text) {
                showTerms();
            }
        });
        showTerms();
    }

    private static String sharedLink(Intent intent) {
        CharSequence shared = intent.getCharSequenceExtra(Intent.EXTRA_TEXT);
        // A browser or a mail app shares a title or a greeting along with the link.
        return shared == null ? "" : shared.toString().replaceFirst("(?is)^.*?(https?://\\S+/join#\\S+).*$", "$1");
    }

    private void showTerms() {
        String typed = field.getText().toString().trim();
        int edit = ++edits;
        agree.setEnabled(false);
        // Passive listening is agreed to under one study's terms, and never carried over to another's.
        passive.setChecked(typed.isEmpty() && app.choices.allowsPassive());
        app.fromDisk(() -> new Terms(app, typed), terms -> {
            if (edit == edits) {
                show(terms.text);
                this.<TextView>findViewById(R.id.passive_terms).setText(terms.passive);
                agree.setOnClickListener(view -> accept(terms.joins));
                agree.setEnabled(true);
            }
        }, this::show);
    }

    private void show(String text) {
        this.<TextView>findViewById(R.id.terms).setText(text);
    }

    private void accept(Link link) {
        boolean allowsPassive = passive.isChecked();
        agree.setEnabled(false);
        if (link != null || !allowsPassive) {
            app.stopRecording();
        }
        app.fromDisk(() -> {
            if (link != null) {
                app.device(link).enrol(link);
                app.choices.setSyncMessage("");
                SyncJob.soon(app);
            }
            app.choices.consent(allowsPassive);
            return new Intent(this, MainActivity.class).addFlags(Intent.FLAG_ACTIVITY_CLEAR_TOP);
        }, home -> {
            Alarms.scheduleReminder(app);
            startActivity(home);
            finish();
        }, this::show);
    }

    private static final class Terms {
        /** Null if agreeing joins no new study. */
        final Link joins;

        final String text;
        final String passive;

        Terms(DemoApp app, String typed) {
            joins = typed.isEmpty() ? null : Link.parse(typed);
            Link current = app.device(null).status().isWithdrawing() ? null : app.link();
            Link shown = joins == null ? current : joins;
            text = StudyText.terms(app, shown);
            passive = StudyText.passive(app, shown);
        }
    }
}
