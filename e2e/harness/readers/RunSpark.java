import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.*;
import java.nio.charset.StandardCharsets;
import java.util.*;
import org.apache.spark.sql.*;

/**
 * Runs SQL in one local Spark. Each line of its input is a Request, which it answers with a line of JSON:
 * the rows of the last statement, or the error. It has a metastore of its own, unless the property
 * spark.hadoop.hive.metastore.uris names one.
 */
public class RunSpark {
  public static class Request {
    /** Whether the statements get a session of their own, so that what they set does not last. */
    public boolean apart;
    public List<String> statements;
  }

  static final Map<String, String> EXACT = Map.of("ignoreNullFields", "false",
      "timestampFormat", "yyyy-MM-dd HH:mm:ss.SSSSSSSSS", "timestampNTZFormat", "yyyy-MM-dd HH:mm:ss.SSSSSSSSS");

  public static void main(String[] args) throws Exception {
    var answers = new PrintStream(new FileOutputStream(FileDescriptor.out), true, StandardCharsets.UTF_8);
    System.setOut(System.err);
    ObjectMapper json = new ObjectMapper();
    SparkSession spark = SparkSession.builder().master("local[1]").enableHiveSupport()
        .config("spark.ui.enabled", false).config("spark.driver.host", "127.0.0.1")
        .config("spark.driver.bindAddress", "127.0.0.1").config("spark.sql.shuffle.partitions", 1).getOrCreate();
    spark.sparkContext().setLogLevel("OFF");
    var requests = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line; (line = requests.readLine()) != null; ) {
      Request request = json.readValue(line, Request.class);
      answers.println(json.writeValueAsString(answer(request.apart ? spark.newSession() : spark, request.statements)));
    }
    System.exit(0);
  }

  static Map<String, Object> answer(SparkSession session, List<String> statements) {
    try {
      SparkSession.setActiveSession(session);
      Dataset<Row> last = null;
      for (String statement : statements) {
        last = session.sql(statement);
      }
      if (last.schema().isEmpty()) {
        return Map.of();
      }
      return Map.of("rows", last.select(functions.to_json(functions.struct("*"), EXACT)).as(Encoders.STRING()).collectAsList());
    } catch (Exception | LinkageError e) {
      e.printStackTrace();
      return Map.of("error", e.toString());
    }
  }
}
