package store

// RetireReplays lets a test keep fewer replays than a real one does.
var RetireReplays = (*Store).retireReplays
