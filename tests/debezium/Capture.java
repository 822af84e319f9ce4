// Runs the Debezium embedded engine with the properties file args[0], and appends the value of each
// record to the file args[1] as a line of JSON, until the process is terminated.
import io.debezium.engine.DebeziumEngine;
import io.debezium.engine.format.Json;

void main(String[] args) throws IOException {
  var properties = new Properties();
  try (var reader = Files.newBufferedReader(Path.of(args[0]))) {
    properties.load(reader);
  }
  try (var output = new PrintWriter(args[1], StandardCharsets.UTF_8);
      var engine =
          DebeziumEngine.create(Json.class)
              .using(properties)
              .notifying(
                  (records, committer) -> {
                    for (var record : records) {
                      output.println(record.value());
                      committer.markProcessed(record);
                    }
                    output.flush();
                    committer.markBatchFinished();
                  })
              .using(
                  (_, message, error) -> {
                    System.err.println(message);
                    if (error != null) error.printStackTrace();
                    Runtime.getRuntime().halt(1);
                  })
              .build()) {
    engine.run();
  }
}
