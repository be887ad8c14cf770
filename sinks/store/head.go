package store

import (
	"context"
	"fmt"

	"sluice/sinks"
)

// headFormat is a head's name: format version, epoch, next offset, id.
const headFormat = "_v1-%d-%019d-%s"

// head is an empty file, alone in its folder. Its name never repeats, so of two
// renames from one name only one succeeds.
type head struct {
	sinks.Position
	id string // of the transaction that committed it, or a fresh one, which may begin with expectingMark
}

func (h head) name() string { return fmt.Sprintf(headFormat, h.Epoch, h.Offset, h.id) }

func parseHead(name string) (h head, ok bool) {
	_, err := fmt.Sscanf(name, headFormat, &h.Epoch, &h.Offset, &h.id)
	return h, err == nil && h.name() == name && len(h.id) == idLength
}

// readHead returns nil where there is no head yet.
func (s *Store) readHead(ctx context.Context, st state) (*head, error) {
	entries, err := s.list(ctx, st.heads())
	if err != nil || len(entries) == 0 {
		return nil, err
	}
	if len(entries) > 1 {
		// A local listing that races a rename can show both names.
		return nil, fmt.Errorf("%w, or else %s holds files that are not its head; if this lasts, remove them", sinks.ErrFenced, st.heads())
	}
	h, ok := parseHead(entries[0].Name)
	if !ok {
		return nil, fmt.Errorf("%s/%s is not a head that this sluice can read; if a newer one wrote it, upgrade", st.heads(), entries[0].Name)
	}
	return &h, nil
}
