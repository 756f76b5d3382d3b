import java.io.BufferedInputStream;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStream;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.time.Instant;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Collectors;
import jdk.jfr.ValueDescriptor;
import jdk.jfr.consumer.RecordedClass;
import jdk.jfr.consumer.RecordedEvent;
import jdk.jfr.consumer.RecordedFrame;
import jdk.jfr.consumer.RecordedMethod;
import jdk.jfr.consumer.RecordedStackTrace;
import jdk.jfr.consumer.RecordedThread;
import jdk.jfr.consumer.RecordingFile;
import net.jpountz.lz4.LZ4FrameInputStream;

/**
 * Reads recordings with the JDK's own parser. For each line of tab-separated file names it answers
 * with a line of JSON. The test host's numbered events are checked here and given as runs; all
 * others are given whole. LZ4 goes through the library that Mission Control uses.
 */
public final class Judge {
    private static final List<String> STANDARD =
            List.of("startTime", "duration", "eventThread", "sampledThread", "stackTrace");

    private final Map<String, Long> counts = new TreeMap<>();
    private final Map<Long, BitSet> lanes = new TreeMap<>();
    private final Map<Long, Long> pids = new TreeMap<>();
    private final Map<Long, long[]> previous = new TreeMap<>();
    private final List<Object> events = new ArrayList<>();
    private final List<Object> wrong = new ArrayList<>();
    private final List<Object> unreadable = new ArrayList<>();
    private long markers;
    private long backwards;

    private Judge() {
    }

    public static void main(String[] arguments) throws IOException {
        var lines = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line = lines.readLine(); line != null; line = lines.readLine()) {
            var judge = new Judge();
            for (String name : line.split("\t")) {
                try {
                    judge.readFile(Path.of(name));
                } catch (IOException | RuntimeException | InternalError error) {
                    judge.unreadable.add(name + ": " + error);
                }
            }
            System.out.println(json(judge.verdict()));
        }
    }

    private void readFile(Path path) throws IOException {
        if (!path.toString().endsWith(".lz4")) {
            readPlain(path);
            return;
        }
        Path plain = Files.createTempFile("judge", ".jfr");
        try (InputStream in =
                new LZ4FrameInputStream(new BufferedInputStream(Files.newInputStream(path)))) {
            Files.copy(in, plain, StandardCopyOption.REPLACE_EXISTING);
            readPlain(plain);
        } finally {
            Files.delete(plain);
        }
    }

    private void readPlain(Path path) throws IOException {
        try (var file = new RecordingFile(path)) {
            while (file.hasMoreEvents()) {
                RecordedEvent event = file.readEvent();
                String type = event.getEventType().getName();
                counts.merge(type, 1L, Long::sum);
                if (type.equals("test.Plain") || type.equals("test.Rich")) {
                    try {
                        checkNumbered(event);
                    } catch (RuntimeException error) {
                        complain(error + " in " + event);
                    }
                } else {
                    events.add(describe(event));
                }
            }
        }
    }

    private void complain(String what) {
        if (wrong.size() < 10) {
            wrong.add(what);
        }
    }

    private void expect(Object found, Object expected, RecordedEvent event) {
        if (!expected.equals(found)) {
            complain(found + " in place of " + expected + " in " + event);
        }
    }

    private void checkNumbered(RecordedEvent event) {
        long lane = event.getLong("lane");
        int seq = Math.toIntExact(event.getLong("seq"));
        BitSet seen = lanes.computeIfAbsent(lane, unused -> new BitSet());
        long time = nanos(event.getStartTime());
        long[] before = previous.put(lane, new long[] {seq, time});

        expect(seen.get(seq), false, event);
        seen.set(seq);
        expect(event.getLong("check"), seq * 2654435761L + lane, event);
        expect(event.getThread().getOSName(), "lane-" + lane, event);
        pids.put(lane, event.getThread().getLong("processId"));
        if (before != null && (before[0] > seq || before[1] > time)) {
            backwards++;
        }
        if (event.hasField("variant")) {
            expect(event.getString("label"), "label-" + event.getLong("variant"), event);
            expect(event.getString("text"), "text-" + seq, event);
            checkStack(event);
        }
    }

    private void checkStack(RecordedEvent event) {
        List<RecordedFrame> frames = event.getStackTrace().getFrames();
        if (frames.get(0).getMethod().getName().equals("[stack pool full]")) {
            markers++;
            return;
        }
        expect(frames.get(0).getMethod().getName(), "emit_rich", event);
        for (int i = 0; i < event.getLong("depth"); i++) {
            long bit = event.getLong("variant") >> i & 1;
            expect(frames.get(i + 1).getMethod().getName(), "turn_" + bit, event);
        }
        expect(event.getStackTrace().isTruncated(), false, event);
    }

    private static long nanos(Instant time) {
        return time.getEpochSecond() * 1_000_000_000L + time.getNano();
    }

    private static Map<String, Object> describe(RecordedEvent event) {
        var all = new LinkedHashMap<String, Object>();
        var fields = new LinkedHashMap<String, Object>();
        RecordedThread thread = event.hasField("sampledThread") ? event.getThread("sampledThread")
                : event.hasField("eventThread") ? event.getThread() : null;
        RecordedStackTrace stack = event.hasField("stackTrace") ? event.getStackTrace() : null;

        all.put("type", event.getEventType().getName());
        all.put("start", nanos(event.getStartTime()));
        all.put("duration", event.getDuration().toNanos());
        all.put("thread", thread == null ? null : thread.getOSName());
        all.put("tid", thread == null ? null : thread.getOSThreadId());
        all.put("stack", stack == null ? null : stack.getFrames().stream()
                .map(frame -> name(frame.getMethod())).collect(Collectors.toList()));
        all.put("truncated", stack != null && stack.isTruncated());
        for (ValueDescriptor field : event.getFields()) {
            if (!STANDARD.contains(field.getName())) {
                Object value = event.getValue(field.getName());
                fields.put(field.getName(),
                        value instanceof RecordedMethod ? name((RecordedMethod) value) : value);
            }
        }
        all.put("fields", fields);
        return all;
    }

    private static String name(RecordedMethod method) {
        return method.getType().getName() + "`" + method.getName();
    }

    private Map<String, Object> verdict() {
        var runs = new TreeMap<Long, Object>();
        lanes.forEach((lane, seen) -> {
            var list = new ArrayList<Object>();
            for (int from = seen.nextSetBit(0); from >= 0; ) {
                int to = seen.nextClearBit(from);
                list.add(List.of(from, to));
                from = seen.nextSetBit(to);
            }
            runs.put(lane, list);
        });
        return Map.of("counts", counts, "runs", runs, "pids", pids, "events", events,
                "wrong", wrong, "unreadable", unreadable, "markers", markers,
                "backwards", backwards);
    }

    private static String json(Object value) {
        if (value instanceof Map<?, ?>) {
            return ((Map<?, ?>) value).entrySet().stream()
                    .map(entry -> json(entry.getKey().toString()) + ":" + json(entry.getValue()))
                    .collect(Collectors.joining(",", "{", "}"));
        }
        if (value instanceof List<?>) {
            return ((List<?>) value).stream().map(Judge::json)
                    .collect(Collectors.joining(",", "[", "]"));
        }
        if (value instanceof RecordedThread) {
            return json(((RecordedThread) value).getOSName());
        }
        if (value instanceof RecordedClass) {
            return json(((RecordedClass) value).getName());
        }
        if (value instanceof String) {
            return ((String) value).chars()
                    .mapToObj(c -> c < ' ' || c > '~' || c == '"' || c == '\\'
                            ? String.format("\\u%04x", c) : Character.toString(c))
                    .collect(Collectors.joining("", "\"", "\""));
        }
        return String.valueOf(value);
    }
}
