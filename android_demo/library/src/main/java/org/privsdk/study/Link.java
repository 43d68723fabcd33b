package org.privsdk.study;

import static org.privsdk.study.Json.require;

import java.io.UnsupportedEncodingException;
import java.net.URI;
import java.net.URISyntaxException;
import java.net.URLDecoder;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import org.privsdk.Card;
import org.privsdk.PrivsdkException;

/** An enrolment link: a study's settings and one participant's token. {@code docs/reference/protocol.md} specifies it. */
public final class Link {
    private static final String SEPARATOR = "/join#";
    private static final String WRAPPING = "[\ufeff<>\"'\u201c\u201d\u2018\u2019().]+";
    private static final String LOOPBACK = "(?i)localhost|\\[::1\\]|127(\\.(1?[0-9]?[0-9]|2[0-4][0-9]|25[0-5])){3}";
    private static final int MAX_LENGTH = 8192;
    private static final int MAX_ENDPOINTS = 3;

    final String text;
    final String token;
    final boolean isLoopback;
    /** In thousandths, as is the budget. Both are 0 without noise. */
    final long epsilon;

    final long budget;
    /** NaN if the link sets none. */
    final double clip;

    private final Map<String, String> fields = new HashMap<>();
    private final String server;
    private final Level level;
    private final int listenSeconds;
    private final int everySeconds;
    private final int periodHours;
    private final List<Endpoint> endpoints = new ArrayList<>();

    private Link(String text) throws URISyntaxException, UnsupportedEncodingException {
        this.text = text;
        int separator = text.indexOf(SEPARATOR);
        require(separator > 0, "it is not an enrolment link");
        for (String pair : text.substring(separator + SEPARATOR.length()).split("&")) {
            String[] parts = pair.split("=", 2);
            fields.put(parts[0], parts.length < 2 ? "" : URLDecoder.decode(parts[1], "UTF-8"));
        }
        require(fields.getOrDefault("v", "").matches("[12]"), "its version is not 1 or 2, so this app may need an update");
        server = text.substring(0, separator).replaceAll("/+$", "");
        URI address = new URI(server);
        require(address.getHost() != null && address.getPort() != 0 && address.getPort() < 65_536
                && !server.matches(".*[@?#].*"), "its server is not a web address");
        isLoopback = address.getHost().matches(LOOPBACK);
        require(server.matches(isLoopback ? "(?i)https?:.*" : "(?i)https:.*"),
                "its server must use HTTPS, unless it is on this device");
        field("study", "[0-9a-f]{32}");
        field("participant", "[0-9a-f]{32}");
        field("hash", "[0-9a-f]{64}");
        field("name", ".*");
        field("model", ".+");
        field("consent", ".+");
        token = field("token", "[A-Za-z0-9_-]{43}");
        level = Level.of(fields.get("level"));
        require(level.followsChange() == fields.get("v").equals("2"), "level is not one of its version");
        listenSeconds = seconds("listen");
        everySeconds = seconds("every");
        require(listenSeconds <= everySeconds, "listen is longer than every");
        boolean noisy = fields.containsKey("epsilon") || fields.containsKey("period") || fields.containsKey("budget");
        require(!noisy || level == Level.POOLED || level == Level.CHANGE, "epsilon needs the level pooled or change");
        epsilon = noisy ? Noise.epsilon(number("epsilon")) : 0;
        budget = noisy ? Noise.budget(number("budget")) : 0;
        int period = noisy ? seconds("period") : 24 * RecordFormat.HOUR_SECONDS;
        periodHours = period / RecordFormat.HOUR_SECONDS;
        require(period % RecordFormat.HOUR_SECONDS == 0 && periodHours <= RecordFormat.MAX_PERIOD_HOURS, "period is malformed");
        require(!level.followsChange() || noisy == fields.containsKey("clip"), "epsilon and clip go together");
        clip = fields.containsKey("clip") ? number("clip") : Double.NaN;
        require(Double.isNaN(clip) || clip >= Noise.LEAST_CLIP && clip <= Noise.MOST_CLIP, "clip is out of range");
        if (fields.containsKey("endpoints")) {
            List<String> lines = Arrays.asList(fields.get("endpoints").split("\n", -1));
            require(level.followsChange() && !noisy, "endpoints need a study of change without noise");
            require(lines.size() <= MAX_ENDPOINTS && new HashSet<>(lines).size() == lines.size(), "endpoints is malformed");
            lines.forEach(line -> endpoints.add(new Endpoint(line)));
        }
    }

    /** Reads a link as mail delivers it: wrapped, quoted or in brackets. No error repeats the token. */
    public static Link parse(String text) {
        String problem;
        try {
            require(text.length() <= MAX_LENGTH, "it is not an enrolment link");
            String bare = text.replaceAll("[\\s\\p{Z}]", "").replaceAll("^" + WRAPPING + "|" + WRAPPING + "$", "");
            return new Link(bare.replace("&amp;", "&"));
        } catch (URISyntaxException | UnsupportedEncodingException error) {
            problem = "its server is not a web address";
        } catch (IllegalArgumentException error) {
            problem = error.getMessage();
        }
        throw new PrivsdkException("the link is invalid (" + problem + "); copy all of it, or ask for a new one");
    }

    public String server() {
        return server;
    }

    public String studyName() {
        return fields.get("name");
    }

    public String modelId() {
        return fields.get("model");
    }

    public String modelHash() {
        return fields.get("hash");
    }

    public String consentVersion() {
        return fields.get("consent");
    }

    public Level level() {
        return level;
    }

    /** Returns for how long to listen in each {@link #everySeconds}. */
    public int listenSeconds() {
        return listenSeconds;
    }

    public int everySeconds() {
        return everySeconds;
    }

    public int periodHours() {
        return periodHours;
    }

    /** Returns the epsilon of one record, or 0 if the study asks for no noise. */
    public double epsilon() {
        return epsilon / 1000.0;
    }

    /** Returns the most epsilon that the device may spend in all, or 0 if the study asks for no noise. */
    public double budget() {
        return budget / 1000.0;
    }

    public List<Endpoint> endpoints() {
        return Collections.unmodifiableList(endpoints);
    }

    long periodSeconds() {
        return (long) periodHours * RecordFormat.HOUR_SECONDS;
    }

    /** Unless the study sets one, it is the smallest radius that clips nothing. */
    double clip(Card.Sealing sealing) {
        return Double.isNaN(clip) ? sealing.rank() * Coding.largest(sealing) : clip;
    }

    boolean pins(Card card) {
        return !level.followsChange() && card.id().equals(modelId()) && card.hash().equals(modelHash());
    }

    /** Returns what a new link to the same enrolment must repeat. */
    List<Object> identity() {
        return Arrays.asList(
                fields.get("study"), fields.get("participant"), modelHash(), level, epsilon, periodHours, clip);
    }

    private String field(String name, String pattern) {
        require(fields.containsKey(name) && fields.get(name).matches("(?s)" + pattern), name + " is malformed");
        return fields.get(name);
    }

    private double number(String name) {
        return Double.parseDouble(field(name, "[0-9]+(\\.[0-9]*)?([eE][-+]?[0-9]+)?"));
    }

    private int seconds(String name) {
        long seconds = Long.parseLong(field(name, "[1-9][0-9]{0,9}"));
        require(seconds <= Integer.MAX_VALUE, name + " is too long");
        return (int) seconds;
    }
}
