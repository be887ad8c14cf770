package maintenance

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"slices"

	"sluice/sinks/format"
	"sluice/sinks/receipt"
	"sluice/sinks/rootdir"
	"sluice/sinks/scratch"
	"sluice/sinks/storage"
)

// ErrGone means that an input of a merge has been moved or deleted.
var ErrGone = errors.New("the file is gone")

// AddInput copies a file to the scratch disk, holds it against its receipt, and adds it to a merge. Its error is ErrGone, or as of merge.Add.
func AddInput(ctx context.Context, root *rootdir.Dir, merge *format.Merge, area *scratch.Area, f receipt.File) error {
	file, err := root.Open(ctx, rootdir.Locate(f, ""))
	if errors.Is(err, fs.ErrNotExist) {
		return ErrGone
	} else if err != nil {
		return err
	}
	defer file.Close()
	content, err := download(file, f, area)
	if err != nil {
		return err
	}
	return merge.Add(format.Piece{Name: f.Path, Content: content, Records: f.Records})
}

// download copies an input to the scratch disk, if it is as its receipt says.
func download(file io.Reader, f receipt.File, area *scratch.Area) (*io.SectionReader, error) {
	start := area.OnDisk()
	if err := copyChecked(areaWriter{area}, file, f); err != nil {
		return nil, err
	}
	return area.Section(scratch.Extent{Offset: start, Length: f.Size}), nil
}

type areaWriter struct{ area *scratch.Area }

func (w areaWriter) Write(p []byte) (int, error) {
	written, err := w.area.Write(p)
	return int(written.Length), err
}

// copyChecked returns a *format.DamagedError if a file has another length or checksum than in its receipt.
func copyChecked(w io.Writer, file io.Reader, f receipt.File) error {
	sum := crc32.New(crc32.MakeTable(crc32.Castagnoli))
	size, err := io.Copy(io.MultiWriter(w, sum), io.LimitReader(file, f.Size+1))
	switch {
	case err != nil:
		return err
	case size != f.Size:
		err = fmt.Errorf("it no longer has the %d bytes that it was written with", f.Size)
	case sum.Sum32() != f.CRC32C:
		err = fmt.Errorf("its CRC-32C is %08x, and was %08x when it was written", sum.Sum32(), f.CRC32C)
	default:
		return nil
	}
	return &format.DamagedError{Name: f.Path, Err: err}
}

// noteDamaged remembers the input that stopped a directory's merge, and explains the error.
func (m *Maintainer) noteDamaged(d *Directory, files []receipt.File, damage *format.DamagedError) error {
	if i := slices.IndexFunc(files, func(f receipt.File) bool { return f.Path == damage.Name }); i >= 0 {
		m.damaged[d.Dir] = files[i]
	}
	return damagedInput{m.cfg.Root.URL(damage.Name), damage}
}

// checkDamaged reads the input that stopped a directory's last merge, so that the others are not read again in vain.
func (m *Maintainer) checkDamaged(ctx context.Context, d *Directory) error {
	f, known := m.damaged[d.Dir]
	if !known {
		return nil
	}
	delete(m.damaged, d.Dir)
	file, err := m.cfg.Root.Open(ctx, rootdir.Locate(f, ""))
	if err != nil {
		return storage.IgnoreMissing(err)
	}
	defer file.Close()
	err = copyChecked(io.Discard, file, f)
	if damage, ok := errors.AsType[*format.DamagedError](err); ok {
		return m.noteDamaged(d, []receipt.File{f}, damage)
	}
	return err
}

type damagedInput struct {
	url    string
	damage *format.DamagedError
}

func (e damagedInput) Unwrap() error { return e.damage }

func (e damagedInput) Error() string {
	return fmt.Sprintf("%s is damaged, and is left as it is: %v; restore it, or move it out of its directory to merge the others without it", e.url, e.damage.Err)
}
