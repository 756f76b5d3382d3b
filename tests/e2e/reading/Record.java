import java.nio.file.Path;
import jdk.jfr.Event;
import jdk.jfr.Name;
import jdk.jfr.Recording;

/** Writes a recording of two chunks with the JDK's own recorder, to the path that is given. */
public final class Record {
    /** Has the name of one of the sample's types, and other fields. */
    @Name("app.Request")
    static final class Request extends Event {
        long id;
        String path;
        Class<?> handler;
    }

    private Record() {}

    private static void emit(int from) {
        for (int id = from; id < from + 6; id++) {
            Request request = new Request();
            request.begin();
            request.id = id;
            request.path = "/long/enough/to/be/pooled/\u00e9\u65e5\ud83d\ude00/" + id % 2;
            request.handler = String.class;
            request.commit();
        }
    }

    public static void main(String[] arguments) throws Exception {
        try (Recording recording = new Recording()) {
            recording.start();
            emit(0);
            try (Recording rotation = new Recording()) {
                rotation.start();
                emit(6);
                recording.stop();
            }
            recording.dump(Path.of(arguments[0]));
        }
    }
}
