"""Every limit on what a user may send or store."""

MAX_RECORD_BYTES = 1_000_000  # just under Kafka's default limit
MAX_BATCH_BYTES = MAX_RECORD_BYTES + 2_000  # a batch of one such record, with its key, headers and Kafka's framing
MAX_MESSAGE_POINTS = 10_000
MAX_EXAMPLE_POINTS = 200_000
MAX_EXAMPLES = 10_000
MAX_VERSIONS = 10_000  # that the settings of labels make of their examples
MAX_LABELS = 1_000
MAX_FACTS = 15_000
MAX_RECALLED = 100  # in one association
MAX_FRAME_PIXELS = 4096 * 4096
MAX_CLIP_S = 600.0
MAX_CLIPS = 2_000
MAX_FOOTAGE_S = 3600.0  # all of a library's clips together
MAX_NAME_LENGTH = 200  # stream ids, labels and patterns
MAX_FILTER_PATTERNS = 16  # stream patterns with * or ? in one subscription
MAX_MOVEMENT_LABELS = 64
MAX_MOVEMENT_ROWS = 100_000
MAX_TIME_S = 1e11  # the year 5138; epoch milliseconds are past it
MAX_COORDINATE = 1e15  # anything larger is a sensor's way of saying "no fix"
MAX_GAP_S = 600.0
STREAM_EXPIRY_S = 900.0  # services forget a stream that has sent nothing for this long
