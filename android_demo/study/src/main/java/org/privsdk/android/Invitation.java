package org.privsdk.android;

import org.jspecify.annotations.Nullable;
import org.privsdk.study.Description;
import org.privsdk.study.Link;
import org.privsdk.study.Preview;

/** What a consent screen needs to know of a link, before the participant agrees to it. */
public final class Invitation {
    private final Link link;
    private final @Nullable Description description;
    private final String privacy;
    private final @Nullable Preview noise;

    Invitation(Link link, @Nullable Description description, String privacy, @Nullable Preview noise) {
        this.link = link;
        this.description = description;
        this.privacy = privacy;
        this.noise = noise;
    }

    public Link link() {
        return link;
    }

    /** Returns the study's contact and tasks, or null unless it follows change. */
    public @Nullable Description description() {
        return description;
    }

    public boolean asksForListening() {
        return description == null || description.asksForListening();
    }

    /** Returns what the study's numbers give away, in the words of the model's card. */
    public String privacy() {
        return privacy;
    }

    /** Returns what the privacy budget covers, or null if the study adds no noise. */
    public @Nullable Preview noise() {
        return noise;
    }
}
