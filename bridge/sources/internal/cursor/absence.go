package cursor

import (
	"time"

	"sluice/offsets/positions"
)

// ForgetAfter is how long the position of a file that is gone is kept, in case it comes back.
const ForgetAfter = time.Hour

// Absent notes in pos that its file is gone, so that restarts do not begin the wait
// anew. It returns whether that is news, and whether pos is due to be forgotten.
func Absent(pos *positions.File, now time.Time) (news, expired bool) {
	if news = pos.Gone == 0 || pos.Gone > now.Add(ForgetAfter).UnixNano(); news { // the clock may have been set back
		pos.Gone = now.UnixNano()
	}
	return news, now.Sub(time.Unix(0, pos.Gone)) > ForgetAfter
}
