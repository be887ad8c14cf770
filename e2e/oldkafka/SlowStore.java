import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.Optional;
import org.apache.kafka.server.log.remote.storage.LocalTieredStorage;
import org.apache.kafka.server.log.remote.storage.LogSegmentData;
import org.apache.kafka.server.log.remote.storage.RemoteLogSegmentMetadata;
import org.apache.kafka.server.log.remote.storage.RemoteStorageException;
import org.apache.kafka.server.log.remote.storage.RemoteStorageManager;

/** A remote store in a local folder. Each read takes as many milliseconds as a file says at that moment. */
public class SlowStore implements RemoteStorageManager {
  private final LocalTieredStorage store = new LocalTieredStorage();
  private Path delayFile;

  private void delay() throws RemoteStorageException {
    try {
      Thread.sleep(Long.parseLong(Files.readString(delayFile)));
    } catch (Exception e) {
      throw new RemoteStorageException(e);
    }
  }

  @Override
  public void configure(Map<String, ?> settings) {
    delayFile = Path.of((String) settings.get("delay.file"));
    store.configure(settings);
  }

  @Override
  public Optional<RemoteLogSegmentMetadata.CustomMetadata> copyLogSegmentData(RemoteLogSegmentMetadata segment, LogSegmentData data)
      throws RemoteStorageException {
    return store.copyLogSegmentData(segment, data);
  }

  @Override
  public InputStream fetchLogSegment(RemoteLogSegmentMetadata segment, int from) throws RemoteStorageException {
    delay();
    return store.fetchLogSegment(segment, from);
  }

  @Override
  public InputStream fetchLogSegment(RemoteLogSegmentMetadata segment, int from, int to) throws RemoteStorageException {
    delay();
    return store.fetchLogSegment(segment, from, to);
  }

  @Override
  public InputStream fetchIndex(RemoteLogSegmentMetadata segment, IndexType type) throws RemoteStorageException {
    return store.fetchIndex(segment, type);
  }

  @Override
  public void deleteLogSegmentData(RemoteLogSegmentMetadata segment) throws RemoteStorageException {
    store.deleteLogSegmentData(segment);
  }

  @Override
  public void close() {
    store.close();
  }
}
