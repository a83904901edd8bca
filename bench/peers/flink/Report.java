import java.io.BufferedReader;
import java.io.FileReader;
import java.io.InputStreamReader;
import java.io.StringReader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.Properties;
import java.util.StringJoiner;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.flink.configuration.ConfigurationUtils;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.sink.SinkFunction;
import org.apache.flink.table.api.Schema;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.table.connector.ChangelogMode;
import org.apache.flink.types.Row;
import org.apache.flink.types.RowKind;

/** Takes a file of settings, one of statements, and more settings. It keeps the view by_region in memory, and answers each line of input with its rows. */
public class Report implements SinkFunction<Row> {
  static final Map<Object, String> rows = new ConcurrentHashMap<>();

  public static void main(String[] args) throws Exception {
    Properties settings = new Properties();
    settings.load(new FileReader(args[0]));
    for (int i = 2; i < args.length; i++) {
      settings.load(new StringReader(args[i]));
    }
    var flink = StreamExecutionEnvironment.createLocalEnvironment(ConfigurationUtils.createConfiguration(settings));
    var sql = StreamTableEnvironment.create(flink);
    for (String statement : Files.readString(Path.of(args[1])).split(";")) {
      sql.executeSql(statement);
    }
    sql.toChangelogStream(sql.from("by_region"), Schema.newBuilder().build(), ChangelogMode.upsert()).addSink(new Report());
    flink.executeAsync().getJobExecutionResult().whenComplete((result, failure) -> {
      failure.printStackTrace();
      Runtime.getRuntime().halt(1);
    });
    var questions = new BufferedReader(new InputStreamReader(System.in));
    while (questions.readLine() != null) {
      System.out.println(String.join(" ", rows.values()));
    }
    Runtime.getRuntime().halt(0);
  }

  @Override
  public void invoke(Row row, Context context) {
    if (row.getKind() == RowKind.DELETE) {
      rows.remove(row.getField(0));
      return;
    }
    var values = new StringJoiner(",");
    for (int i = 0; i < row.getArity(); i++) {
      values.add(String.valueOf(row.getField(i)));
    }
    rows.put(row.getField(0), values.toString());
  }
}
