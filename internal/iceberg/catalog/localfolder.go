package catalog

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"sluice/internal/iceberg/fileio"
	"sluice/sinks/storage"
)

const (
	hintFile        = "version-hint.text"
	draftPrefix     = "_sluice-draft-" // then the version, a dash and an id
	hintDraftSuffix = ".hint"
)

// folder is one listing of a local table's metadata folder.
type folder struct {
	dir     string // the URL
	latest  string // the name of the greatest version, if there is any
	version int
	drafts  []draft
	foreign string // a metadata file that is named as catalogs name theirs
}

type draft struct {
	storage.Entry
	version int
}

func (c *local) folderURL(ref Ref) string {
	return strings.TrimRight(Location(c.root, ref), "/") + "/metadata"
}

func (c *local) list(ctx context.Context, ref Ref) (folder, error) {
	f := folder{dir: c.folderURL(ref)}
	entries, err := c.root.FS().List(ctx, fileio.Path(f.dir))
	if storage.IgnoreMissing(err) != nil {
		return f, fmt.Errorf("listing the metadata of the table %s: %w", ref.Name, err)
	}
	for _, e := range entries {
		if version, ok := versionOf(e.Name); ok {
			// Of two files with one version Java takes the plain one.
			if f.latest == "" || version > f.version || version == f.version && len(e.Name) < len(f.latest) {
				f.latest, f.version = e.Name, version
			}
		} else if rest, ok := strings.CutPrefix(e.Name, draftPrefix); ok {
			number, _, _ := strings.Cut(rest, "-")
			version, _ := strconv.Atoi(number)
			f.drafts = append(f.drafts, draft{e, version})
		} else if strings.HasSuffix(e.Name, plainSuffix) && strings.IndexByte(e.Name, '-') == len("00000") {
			f.foreign = e.Name
		}
	}
	return f, nil
}

// versionOf reads the name of a metadata file in any of the forms that Java looks for.
func versionOf(name string) (int, bool) {
	rest, isVersion := strings.CutPrefix(name, "v")
	number, suffix, _ := strings.Cut(rest, ".")
	version, err := strconv.ParseUint(number, 10, 31)
	suffix = "." + suffix
	return int(version), isVersion && err == nil && (suffix == plainSuffix || suffix == gzipSuffix || suffix == plainSuffix+".gz")
}

func (f folder) url(name string) string { return f.dir + "/" + name }

// whyEmpty is the error for a folder without a version.
func (f folder) whyEmpty(ref Ref) error {
	if f.foreign != "" {
		return unfit(ref, "%s shows that it belongs to a catalog; set the sink's CATALOG to that one, or give it another PATH", f.url(f.foreign))
	}
	return fmt.Errorf("%s in %s: %w", ref.Name, f.dir, ErrNoTable)
}

// hintDraft returns the name of a complete draft of the hint at the greatest version, if there is one.
func (f folder) hintDraft() string {
	for _, d := range f.drafts {
		if d.version == f.version && strings.HasSuffix(d.Name, hintDraftSuffix) && d.Size == int64(len(strconv.Itoa(d.version))) {
			return d.Name
		}
	}
	return ""
}

// moveHint deletes the drafts that can no longer be committed, and then has the hint name the folder's greatest version.
// It deletes none of that version's hints, since two who move the hint at once could each delete the other's.
func (c *local) moveHint(ctx context.Context, f folder) error {
	for _, d := range f.drafts {
		if d.version < f.version || d.version == f.version && !strings.HasSuffix(d.Name, hintDraftSuffix) {
			if err := fileio.Remove(ctx, c.root.FS(), f.url(d.Name)); err != nil {
				return err
			}
		}
	}
	if err := fileio.Remove(ctx, c.root.FS(), checksumOf(f.url(hintFile))); err != nil {
		return err
	}
	for name := f.hintDraft(); name != ""; name = f.hintDraft() {
		// One that is gone was taken by another, or belonged to a commit that lost.
		err := c.root.FS().Rename(ctx, fileio.Path(f.url(name)), fileio.Path(f.url(hintFile)))
		if storage.IgnoreMissing(err) != nil {
			return err
		}
		f.drafts = slices.DeleteFunc(f.drafts, func(d draft) bool { return d.Name == name })
	}
	return nil
}

// checksumOf names the file that Hadoop keeps beside a local one, and holds it against when it reads.
func checksumOf(url string) string {
	slash := strings.LastIndex(url, "/") + 1
	return url[:slash] + "." + url[slash:] + ".crc"
}
