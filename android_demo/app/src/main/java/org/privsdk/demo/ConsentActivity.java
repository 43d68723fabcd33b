package org.privsdk.demo;

import android.app.Activity;
import android.app.AlertDialog;
import android.content.Intent;
import android.os.Bundle;
import android.text.Editable;
import android.text.TextWatcher;
import android.view.View;
import android.widget.CheckBox;
import android.widget.EditText;
import android.widget.TextView;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import org.privsdk.android.Invitation;
import org.privsdk.android.Study;

/** Shows the terms, with a study's privacy budget, and enrols only when the participant agrees to those shown. */
public final class ConsentActivity extends Activity {
    private DemoApp app;
    private EditText field;
    private CheckBox passive;
    private View agree;
    private View leave;
    private int edits;

    @Override
    protected void onCreate(Bundle saved) {
        super.onCreate(saved);
        app = (DemoApp) getApplication();
        setContentView(R.layout.consent);
        field = findViewById(R.id.link);
        passive = findViewById(R.id.passive);
        agree = findViewById(R.id.agree);
        leave = findViewById(R.id.leave);
        findViewById(R.id.decline).setOnClickListener(view -> finish());
        app.study.refresh();
        field.setText(Study.linkIn(getIntent()));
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

    private void showTerms() {
        String typed = field.getText().toString().trim();
        int edit = ++edits;
        agree.setEnabled(false);
        leave.setVisibility(View.GONE);
        findViewById(R.id.form_part).setVisibility(View.GONE);
        // Passive listening is agreed to under one study's terms, and never carried over to another's.
        passive.setChecked(typed.isEmpty() && app.study.allowsListening());
        Consumer<String> refuse = message -> {
            if (edit == edits) {
                show(message);
            }
        };
        Consumer<Terms> offer = terms -> {
            if (edit == edits) {
                offer(terms, typed);
            }
        };
        if (typed.isEmpty()) {
            app.fromDisk(() -> Terms.current(app), offer, refuse);
            return;
        }
        show(getString(R.string.terms_loading));
        app.study.preview(typed).whenComplete((invitation, error) -> {
            if (error == null) {
                offer.accept(Terms.of(app, invitation));
            } else {
                refuse.accept(error.getMessage());
            }
        });
    }

    private void offer(Terms terms, String link) {
        show(terms.text);
        findViewById(R.id.passive_part).setVisibility(terms.passive == null || terms.hasStopped ? View.GONE : View.VISIBLE);
        this.<TextView>findViewById(R.id.passive_terms).setText(terms.passive);
        if (terms.form != null) {
            findViewById(R.id.form_part).setVisibility(View.VISIBLE);
            this.<TextView>findViewById(R.id.form_heading).setText(Commitment.heading(app, terms.form));
            String form = terms.form.text();
            this.<TextView>findViewById(R.id.form).setText(form == null ? getString(R.string.form_elsewhere) : form);
        }
        agree.setOnClickListener(
                view -> accept(link.isEmpty() ? null : terms.invitation, terms.passive != null && passive.isChecked()));
        agree.setEnabled(true);
        agree.setVisibility(terms.hasStopped ? View.GONE : View.VISIBLE);
        // The token that this phone holds may be revoked, so only the new link can leave.
        leave.setVisibility(terms.isTakingPart() && !link.isEmpty() ? View.VISIBLE : View.GONE);
        leave.setOnClickListener(view -> Steady.askToLeave(
                this, view, () -> goHomeAfter(app.study.stopAndKeep(link)), () -> goHomeAfter(app.study.withdraw(link))));
        Steady.ignoreRepeats(agree);
    }

    private void show(String text) {
        this.<TextView>findViewById(R.id.terms).setText(text);
    }

    private void accept(Invitation shown, boolean allowsPassive) {
        if (shown == null) {
            app.study.consent(allowsPassive);
            goHome();
            return;
        }
        goHomeAfter(app.study.join(shown, allowsPassive));
    }

    private void goHomeAfter(CompletableFuture<?> work) {
        agree.setEnabled(false);
        work.whenComplete((result, error) -> {
            if (error == null) {
                goHome();
            } else if (!isDestroyed()) {
                // The terms stay, so that the participant can try again.
                new AlertDialog.Builder(this)
                        .setMessage(error.getMessage())
                        .setPositiveButton(android.R.string.ok, null)
                        .show();
                agree.setEnabled(true);
            }
        });
    }

    private void goHome() {
        Reminder.schedule(app);
        startActivity(new Intent(this, MainActivity.class).addFlags(Intent.FLAG_ACTIVITY_CLEAR_TOP));
        finish();
    }
}
