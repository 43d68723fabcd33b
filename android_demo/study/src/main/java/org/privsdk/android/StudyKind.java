package org.privsdk.android;

import org.privsdk.study.Device;
import org.privsdk.study.Link;
import org.privsdk.study.Task;

/** All that differs on a phone between the kinds of study, for one link. Every method may block. */
abstract class StudyKind {
    final Study study;
    /** Null only in a trial outside any study. */
    final Link link;

    StudyKind(Study study, Link link) {
        this.study = study;
        this.link = link;
    }

    final Invitation invite() {
        fetchModel();
        return new Invitation(this, device().fetchDescription(link));
    }

    /** Gets the study's model from its server, if the app lacks it. */
    void fetchModel() {}

    /** Without the study's model, the device can still send the queue and withdraw. */
    abstract Device device();

    /** Returns what the study's numbers give away. */
    abstract String privacy();

    boolean isUnsealed() {
        return false;
    }

    abstract boolean isDue(Task task);

    /** Returns whether the task was done. */
    abstract boolean record(Turn turn, Task task);

    abstract void listen(Turn turn);
}
