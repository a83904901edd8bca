import io.debezium.embedded.Connect;
import io.debezium.engine.DebeziumEngine;
import java.io.FileReader;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.math.BigDecimal;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Properties;
import org.apache.kafka.connect.data.Struct;

/** Reads a number of changes to orders and stores none. It writes down the sums of the new rows, and halts. */
public class Changes {
  static long left, rows, ids;
  static BigDecimal amounts = BigDecimal.ZERO;

  public static void main(String[] args) throws Exception {
    Properties settings = new Properties();
    settings.load(new FileReader(args[0]));
    left = Long.parseLong(args[1]);
    DebeziumEngine.create(Connect.class).using(settings).notifying((events, committer) -> {
      for (var event : events) {
        Struct row = ((Struct) event.value().value()).getStruct("after");
        if (row != null) {
          rows++;
          ids += row.getInt64("id");
          amounts = amounts.add((BigDecimal) row.get("amount"));
        }
      }
      if ((left -= events.size()) <= 0) {
        write(args[2]);
        Runtime.getRuntime().halt(0);
      }
      committer.markBatchFinished();
    }).using((success, message, error) -> {
      System.err.println(message);
      Runtime.getRuntime().halt(1);
    }).build().run();
  }

  static void write(String file) {
    try {
      Files.writeString(Path.of(file), rows + "," + ids + "," + amounts);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
