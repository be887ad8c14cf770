package logline

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/internal/value"
	"sluice/sinks/eventtime"
)

// ContainerSchema is the Avro schema of what Container makes.
const ContainerSchema = `{"type":"record","name":"Row","fields":[
{"name":"time","type":["null",{"type":"long","logicalType":"timestamp-millis"}],"default":null},
{"name":"namespace","type":["null","string"],"default":null},
{"name":"pod","type":["null","string"],"default":null},
{"name":"container","type":["null","string"],"default":null},
{"name":"stream","type":["null","string"],"default":null},
{"name":"message","type":["null","string"],"default":null},
{"name":"split","type":["null","string"],"default":null}]}`

// Container adds the fields of ContainerSchema for an event of a source with FORMAT=container. The message is
// the whole body, and the others come from headers. It takes any body, and fails only on a time that is unreadable.
func Container(tree *value.Tree, r *kgo.Record) error {
	millis, err := eventtime.Of(r)
	if err != nil {
		return err
	}
	top := tree.Open("", value.Object)
	tree.Add(value.Node{Name: "time", Kind: value.Timestamp, Unit: value.Millis, Int: millis})
	for _, name := range [...]string{"namespace", "pod", "container", "stream"} {
		addText(tree, name, lastHeader(r, name))
	}
	addText(tree, "message", r.Value)
	addText(tree, "split", lastHeader(r, "split"))
	tree.Close(top)
	return nil
}

func lastHeader(r *kgo.Record, name string) []byte {
	for _, h := range slices.Backward(r.Headers) {
		if h.Key == name {
			return h.Value
		}
	}
	return nil
}

// addText adds a String, or Null for nil.
func addText(tree *value.Tree, name string, text []byte) {
	node := value.Node{Name: name}
	if text != nil {
		node.Kind, node.Text = value.String, validText(tree, value.Borrow(text))
	}
	tree.Add(node)
}
