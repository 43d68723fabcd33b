package org.privsdk.study;

/** The study no longer has this participant. */
final class Withdrawn extends Refused {
    private static final long serialVersionUID = 1;

    Withdrawn(Link link) {
        super(link.server() + ": this participant has withdrawn, and their data is deleted");
    }
}
