package org.privsdk.android;

import org.jspecify.annotations.Nullable;
import org.privsdk.study.Description;
import org.privsdk.study.Device;
import org.privsdk.study.Link;
import org.privsdk.study.Preview;

/** What a consent screen needs to know of a link, before the participant agrees to it. */
public final class Invitation {
    private final Link link;
    private final @Nullable Description description;
    private final String privacy;
    private final @Nullable Preview noise;
    private final boolean unsealed;
    private final boolean renewal;
    private final boolean voiceCheck;

    Invitation(StudyKind kind, @Nullable Description description) {
        Device device = kind.device();
        link = kind.link;
        this.description = description;
        noise = device.preview(link);
        privacy = kind.privacy();
        unsealed = kind.isUnsealed();
        renewal = device.holds(link);
        voiceCheck = device.checksVoice(link, description);
    }

    public Link link() {
        return link;
    }

    /** Returns the study's contact and tasks, or null if a study of vectors could not be asked. */
    public @Nullable Description description() {
        return description;
    }

    public boolean asksForListening() {
        return description == null || description.asksForListening();
    }

    /** Returns whether listening learns the participant's voice from spoken tasks, and leaves other people out. */
    public boolean checksVoice() {
        return voiceCheck;
    }

    /** Returns what the study's numbers give away, in the words of the model's card. */
    public String privacy() {
        return privacy;
    }

    /** Returns whether the study's vectors give away as much as audio does. Say so before consent. */
    public boolean isUnsealed() {
        return unsealed;
    }

    /** Returns whether this phone already holds the link's participant. Someone who declines may want to withdraw. */
    public boolean isRenewal() {
        return renewal;
    }

    /** Returns whether the participant has begun on another phone. Tell them to use only this one from now on. */
    public boolean isSecondPhone() {
        return !renewal && description != null && description.hasStarted();
    }

    /** Returns what the privacy budget covers, or null if the study adds no noise. */
    public @Nullable Preview noise() {
        return noise;
    }
}
