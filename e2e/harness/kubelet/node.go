// Package kubelet writes the logs of a Kubernetes node, as its container runtime and its kubelet do, and knows the rows that they must become.
package kubelet

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"sluice/e2e/harness"
)

// Row is one event in a table of PARSE=container.
type Row struct {
	Millis                                     int64
	Namespace, Pod, Container, Stream, Message string
}

// Node is a folder like /var/log/pods.
type Node struct {
	Dir string
	// Rotations counts them, and RotationsInEvent those that came between two pieces of an event.
	Rotations, RotationsInEvent int

	t          testing.TB
	random     *rand.Rand
	containers []*container
	rows       []*Row
}

type container struct {
	Row              // its names
	log     string   // the path of the current file
	docker  bool     // it has Docker's format, and not CRI's
	rotated []string // the paths of the earlier files
	waiting [2][]piece
}

var streams = [2]string{"stdout", "stderr"}

// NewNode makes one with a container in each pod.
func NewNode(t testing.TB, pods int) *Node {
	n := &Node{Dir: t.TempDir(), t: t, random: rand.New(rand.NewPCG(1, 2))}
	for i := range pods {
		c := &container{Row: Row{Namespace: fmt.Sprint("team-", i%7), Pod: fmt.Sprint("shop-5d78c-", i), Container: fmt.Sprint("app-", i%3)}, docker: i%5 == 0}
		c.log = filepath.Join(n.Dir, fmt.Sprintf("%s_%s_0b3c1a52-7d1e-4f60-9c11-%012x", c.Namespace, c.Pod, i), c.Container, "0.log")
		harness.Must(t, os.MkdirAll(filepath.Dir(c.log), 0o755))
		harness.Must(t, os.WriteFile(c.log, nil, 0o644))
		n.containers = append(n.containers, c)
	}
	return n
}

// Step has each container write a few lines, on its two streams at random, and rotates some logs. Events stay unfinished.
func (n *Node) Step() {
	for program, c := range n.containers {
		var lines []byte
		for range 1 + n.random.IntN(4) {
			stream := n.random.IntN(len(streams))
			if len(c.waiting[stream]) == 0 {
				c.waiting[stream] = n.newEvent(program, stream)
			}
			lines = n.appendNext(lines, c, stream)
		}
		n.write(c, lines)
		if n.random.IntN(25) == 0 {
			n.rotate(c)
		}
	}
}

// Finish writes the rest of each unfinished event.
func (n *Node) Finish() {
	for _, c := range n.containers {
		var lines []byte
		for stream := range streams {
			for len(c.waiting[stream]) > 0 {
				lines = n.appendNext(lines, c, stream)
			}
		}
		n.write(c, lines)
	}
}

func (n *Node) newEvent(program, stream int) []piece {
	text, card := message(n.random, program, len(n.rows))
	row := n.containers[program].Row
	if row.Stream, row.Message = streams[stream], text; card != "" {
		row.Message = strings.Replace(text, card, maskedCard, 1)
	}
	n.rows = append(n.rows, &row)
	pieces := cut(text, card)
	pieces[0].event = &row
	return pieces
}

// appendNext adds the line of a stream's next piece.
func (n *Node) appendNext(lines []byte, c *container, stream int) []byte {
	p := c.waiting[stream][0]
	c.waiting[stream] = c.waiting[stream][1:]
	now := time.Now().UTC()
	if p.event != nil {
		p.event.Millis = now.UnixMilli()
	}
	tag, end := "F", "\n"
	if p.partial {
		tag, end = "P", ""
	}
	if !c.docker {
		return fmt.Appendf(lines, "%s %s %s %s\n", now.Format(time.RFC3339Nano), streams[stream], tag, p.text)
	}
	line, err := json.Marshal(struct {
		Log    string    `json:"log"`
		Stream string    `json:"stream"`
		Time   time.Time `json:"time"`
	}{p.text + end, streams[stream], now})
	harness.Must(n.t, err)
	return append(append(lines, line...), '\n')
}

func (n *Node) write(c *container, lines []byte) {
	f, err := os.OpenFile(c.log, os.O_WRONLY|os.O_APPEND, 0)
	harness.Must(n.t, err)
	defer f.Close()
	_, err = f.Write(lines)
	harness.Must(n.t, err)
}

// rotate compresses the file of the rotation before, renames the current one, and has the runtime open a new one.
func (n *Node) rotate(c *container) {
	if len(c.rotated) > 0 {
		n.compress(c.rotated[len(c.rotated)-1])
	}
	// A kubelet never rotates twice in a second, so its names differ.
	name := c.log + "." + time.Now().Add(time.Duration(len(c.rotated))*time.Second).Format("20060102-150405")
	c.rotated = append(c.rotated, name)
	harness.Must(n.t, os.Rename(c.log, name))
	harness.Must(n.t, os.WriteFile(c.log, nil, 0o644))
	if n.Rotations++; len(c.waiting[0])+len(c.waiting[1]) > 0 {
		n.RotationsInEvent++
	}
}

func (n *Node) compress(name string) {
	text, err := os.ReadFile(name)
	harness.Must(n.t, err)
	var compressed bytes.Buffer
	w := gzip.NewWriter(&compressed)
	_, err = w.Write(text)
	harness.Must(n.t, err)
	harness.Must(n.t, w.Close())
	harness.Must(n.t, os.WriteFile(name+".tmp", compressed.Bytes(), 0o644))
	harness.Must(n.t, os.Rename(name+".tmp", name+".gz"))
	harness.Must(n.t, os.Remove(name))
}

// Want returns the rows of all events so far, with their cards masked.
func (n *Node) Want() (rows []Row) {
	for _, row := range n.rows {
		rows = append(rows, *row)
	}
	return rows
}

// Check requires each of those rows once, and no other.
func (n *Node) Check(got []Row) {
	n.t.Helper()
	surplus := map[Row]int{}
	for _, row := range got {
		surplus[row]++
	}
	for _, row := range n.Want() {
		surplus[row]--
	}
	wrong := 0
	for row, by := range surplus {
		if by == 0 {
			continue
		}
		if wrong++; wrong <= 20 {
			n.t.Errorf("%+d of %s/%s %s at %d: %.300q", by, row.Namespace, row.Pod, row.Stream, row.Millis, row.Message)
		}
	}
	n.t.Logf("%d events, %d rows, %d wrong; %d rotations, %d of them inside an event", len(n.rows), len(got), wrong, n.Rotations, n.RotationsInEvent)
}
