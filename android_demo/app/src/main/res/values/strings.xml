<?xml version="1.0" encoding="utf-8"?>
<resources>
    <string name="app_name">privsdk demo</string>

    <string name="join_label">Join a study</string>
    <string name="consent_heading">Before you start</string>
    <string name="consent_text">This app reminds you of short speech tasks, such as reading a sentence. The phone turns
        your voice into numbers that may carry signs of your health. The sound itself is never stored or sent.
        \n\nThe app gives no diagnosis. You can pause or leave at any time.</string>
    <string name="link_hint">Paste a study\'s link here, if you have one</string>
    <string name="terms_loading">Reading the link…</string>
    <string name="terms_alone">Without a link, nothing is kept and nothing leaves this phone.</string>
    <string name="terms_study">You are joining “%1$s”, under version %2$s of its consent form.
        \n\nThis phone will send to %3$s: %4$s It also gets in touch daily to show that it still works, and the server
        sees its network address. If you leave, you choose whether the study keeps or deletes what you sent.</string>
    <string name="terms_ordered">the numbers for each fifth of a second of speech, in order and with the pauses.</string>
    <string name="terms_unordered">the numbers for each fifth of a second of speech, without order or timing.</string>
    <string name="terms_pooled">the average of the numbers for each recording session.</string>
    <string name="terms_change">for each session, how your pitch, pace, pauses and voice quality differ from your
        usual ones.</string>
    <string name="terms_measures">for each session, your pitch, pace, pauses and voice quality themselves, and how they
        differ from your usual ones. These measures can identify your voice.</string>
    <string name="terms_endpoint">For “%1$s” in %2$s, it also sends the change in percent or in its unit. That shows how
        much your voice usually varies, and can show its usual level, which makes it easier to tell that two sets of
        records are both yours.</string>
    <string name="terms_listening">passive listening</string>
    <plurals name="terms_task">
        <item quantity="one">You record “%1$s” every day, for up to %2$d seconds.</item>
        <item quantity="other">You record “%1$s” every %3$d days, for up to %2$d seconds.</item>
    </plurals>
    <plurals name="terms_days">
        <item quantity="one">You take part for %1$d day.</item>
        <item quantity="other">You take part for %1$d days.</item>
    </plurals>
    <string name="terms_until">Your last day is %1$s.</string>
    <string name="terms_no_end">The study has set no last day.</string>
    <string name="terms_deleted_on">The study\'s server deletes all its data on %1$s.</string>
    <string name="form_heading">The study\'s consent form, version %1$s</string>
    <string name="form_agreed">The consent form that you agreed to on %2$s, version %1$s</string>
    <string name="form_elsewhere">The study gives you this form itself. Ask for it if you do not have it.</string>
    <string name="terms_about_change">Each record also gives the day and the task, or why there is no speech.</string>
    <string name="terms_baseline">Your first sessions of each task, %1$d in all, teach this phone your usual voice. That
        baseline stays on this phone, and is deleted when you leave.</string>
    <string name="terms_about">Each record also gives the day, the task, about how long you spoke, or why there is no
        speech.</string>
    <string name="terms_noisy">one average with random noise added, every %1$d hours, whether or not you spoke.</string>
    <string name="terms_budget">Privacy budget: each record costs ε = %1$s, and this phone stops after %2$d records, at
        ε = %3$s in all. A smaller ε is more private; a total above about 10 promises little.
        \n\nThe numbers lie within ±%4$s. The noise makes one record wrong by about %5$s, your own average by about
        %6$s, and the average of %7$d people by about %8$s.</string>
    <string name="terms_spent">Privacy budget: this phone has spent all that the study allows, and will record
        nothing for it.</string>
    <string name="terms_unsealed">This study receives data from which your voice can be recognised, and what you say
        may be worked out. Treat it like a recording.</string>
    <string name="terms_second_phone">You have already begun this study on another phone. Use only this phone from now
        on. It learns your usual voice anew.</string>
    <string name="terms_model">What the numbers can give away, in the words of the model\'s makers: %1$s</string>
    <string name="passive_heading">Passive listening is optional</string>
    <string name="passive_text">If you choose it, the phone also listens by itself, for %1$s out of every %2$s, even
        when it is locked. It cannot tell voices apart, so it also hears bystanders: anyone near you, who has not
        agreed to this. Their speech is turned into numbers and treated just like yours. Tell the people around you,
        and pause it when they object or the law requires their consent. A notification has a Pause button.</string>
    <string name="passive_checked_text">If you choose it, the phone also listens by itself, for %1$s out of every %2$s,
        even when it is locked. It first learns your voice from your spoken tasks, and keeps that on this phone. It
        also hears bystanders: anyone near you, who has not agreed to this. It leaves most of their speech out, but
        some is treated as yours, and the study may learn roughly how much was left out. Tell the people around you, and
        pause it when they object or the law requires their consent. A notification has a Pause button.</string>
    <string name="passive_choice">Also allow passive listening</string>
    <string name="agree">I agree</string>
    <string name="decline">Not now</string>
    <string name="leave">Leave the study</string>

    <string name="tasks_heading">Today\'s tasks</string>
    <string name="task_read_prompt">Read aloud: “Early on Sunday we rowed over the calm water, and watched the yellow
        leaves drift down to the shore.”</string>
    <string name="task_vowel_prompt">Take a breath, and hold “aah” at a comfortable pitch.</string>
    <string name="task_reading">Read aloud</string>
    <string name="task_speech">Talk freely</string>
    <string name="task_vowel">Hold a sound</string>
    <string name="task_syllables">Repeat syllables</string>
    <string name="task_done">%1$s ✓ Record again</string>
    <plurals name="task_how">
        <item quantity="one">Tap Start, and then speak. You have up to %1$d second.</item>
        <item quantity="other">Tap Start, and then speak. You have up to %1$d seconds.</item>
    </plurals>
    <string name="task_speak">Speak now.</string>
    <string name="start">Start recording</string>
    <string name="back">Back</string>
    <string name="tried_done">Thank you. That is saved.</string>
    <string name="tried_short">That was a little short.</string>
    <string name="tried_other_task">That sounded like a different task. The phone can be wrong about this.</string>
    <string name="tried_noisy">It was too noisy here. Somewhere quieter may help.</string>
    <string name="tried_unheard">The phone could not hear a voice. Holding it a little closer may help.</string>
    <string name="tried_microphone">The microphone was muted or busy.</string>
    <string name="tried_unfinished">The recording did not finish.</string>
    <string name="tried_again">Tap the task if you would like to try again.</string>
    <string name="tried_rest">It is fine to leave this task for today. Thank you for trying.</string>
    <string name="reminder_at">Daily reminder at %1$s</string>
    <string name="reminder_blocked">Notifications are off: no reminders. Turn them on</string>
    <string name="reminder_text">A short speech task is waiting.</string>
    <string name="updated">The app was updated. Tap to start passive listening again.</string>
    <string name="finish">I have finished</string>
    <string name="listen">Start passive listening</string>
    <string name="pause">Pause</string>
    <string name="resume">Resume</string>
    <string name="stop">Stop</string>
    <string name="channel_reminders">Reminders</string>

    <string name="hears_heading">What it hears</string>
    <string name="level">Loudness</string>
    <string name="state_off">The microphone is off.</string>
    <string name="state_listening">Listening.</string>
    <string name="state_speech">Listening: speech.</string>
    <string name="state_resting">Resting until the next turn to listen.</string>
    <string name="state_paused">Paused. The microphone is off.</string>
    <string name="heard">%1$.1f s heard, %2$.1f s of speech. %3$.2f ms per window.</string>
    <string name="heard_seconds">%1$.1f s heard.</string>
    <string name="missing">No data: %1$s.</string>
    <string name="permission_refused">The app cannot hear without the microphone permission.</string>
    <string name="open_settings">Open settings</string>
    <string name="sends_heading">What it would send</string>
    <string name="nothing_yet">Nothing yet.</string>

    <string name="study_heading">Study</string>
    <string name="study_none">You are in no study. Nothing leaves this phone.</string>
    <string name="study_status">%1$s\nWaiting to be sent: %2$d. Refused by the server: %3$d.\nLast contact: %4$s.</string>
    <string name="study_contact">Questions: %1$s</string>
    <string name="study_closed">The study is closed. You can still have your data deleted.</string>
    <string name="study_finished">You have finished. Thank you! Nothing more is due or recorded, and you can still
        have your data deleted.</string>
    <string name="study_stopped">You have stopped. The study keeps what you sent, unless you delete it here.</string>
    <string name="study_stopping">You have stopped. The study will be told as soon as its server can be reached.</string>
    <string name="study_stopped_untold">You have stopped, but the study could not be told. Please tell it
        yourself.</string>
    <string name="study_never">never</string>
    <string name="study_full">The queue is full. Nothing is recorded until it has been sent.</string>
    <string name="study_budget">Privacy budget spent: ε = %1$s of %2$s.</string>
    <string name="study_withdrawing">You have withdrawn. The study will be told to delete your data as soon as its
        server can be reached, so keep the app until then.</string>
    <string name="review_consent">Consent, and joining a study</string>
    <string name="withdraw">Withdraw</string>
    <string name="read_consent">Read what I agreed to</string>
    <string name="delete">Delete what I sent</string>
    <string name="leave_question">Either way, all recording and reminders stop for good, and what is not yet sent is
        deleted. The study can keep what you have sent, or delete it. Deleting cannot be undone.</string>
    <string name="delete_question">This stops all recording and reminders. If you are in a study, it deletes your data
        on this phone and on the study\'s server. That cannot be undone.</string>
    <string name="stop_and_keep">Stop, and keep what I sent</string>
    <string name="stop_and_delete">Stop, and delete it</string>

    <string name="licences">Licences</string>
    <string name="benchmark">Benchmark</string>
    <string name="benchmark_text">Times the model and the measures on a synthetic vowel. The battery test then measures the phone idle,
        recording, and recording with each of the two running. It discards what the microphone hears. Unplug the phone,
        and leave this screen open.</string>
    <string name="benchmark_quick">Latency (a few seconds)</string>
    <string name="benchmark_full">Latency and battery (20 minutes)</string>
    <string name="benchmark_running">Measuring…</string>
    <string name="export">Export JSON</string>
</resources>
