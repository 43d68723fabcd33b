package org.privsdk.demo;

/** A prompted task. */
enum Task {
    READ("read aloud", 12, R.string.task_read, R.string.task_read_prompt),
    VOWEL("sustained vowel", 6, R.string.task_vowel, R.string.task_vowel_prompt);

    final String recordName;
    final int seconds;
    final int title;
    final int prompt;

    Task(String recordName, int seconds, int title, int prompt) {
        this.recordName = recordName;
        this.seconds = seconds;
        this.title = title;
        this.prompt = prompt;
    }
}
