package runner

const discrepancyPartitionGone = "partition_gone"

// reportDiscrepancy says in the log, a metric and `status` that the partition is other than it was left.
func (w *worker) reportDiscrepancy(kind string, err error) {
	w.meters.Announce(stageOffsets, err)
	w.meters.CountDiscrepancy(kind, err.Error())
	w.partition.NoteDiscrepancy(kind, err.Error())
}
