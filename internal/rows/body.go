package rows

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"sluice/internal/registry"
	"sluice/internal/schema"
	"sluice/internal/value"
)

// ErrUnprepared means that a record can be read once Mapper.Prepare has been given its body.
var ErrUnprepared = errors.New("the record's schema is not known yet")

var errNotObject = errors.New("is not a JSON object, so it has no fields")

// bodyParser holds one parsed body at a time.
type bodyParser struct {
	cfg      *Config
	tree     value.Tree
	declared *schema.Type     // the columns that the body's own schema declares, if it names one
	time     schema.TimeField // without a Node where the body has no time
	times    timeReader
}

// parse reads a body. Any error but ErrUnprepared makes the record a dead letter.
func (p *bodyParser) parse(r *kgo.Record) (err error) {
	p.tree.Reset()
	p.declared, p.time = nil, schema.TimeField{}
	switch {
	case p.cfg.ParseRecord != nil:
		return p.cfg.ParseRecord(&p.tree, r)
	case p.cfg.Registry == nil:
		err = p.cfg.Parse(&p.tree, r.Value)
	case r.Value == nil: // how Confluent's serializers write null, as to delete a key
		p.tree.Close(p.tree.Open("", value.Object))
		return nil
	default:
		err = p.parseFramed(r.Value)
	}
	switch {
	case errors.Is(err, registry.ErrNotFetched):
		return ErrUnprepared
	case err != nil:
		return schema.InBody(err)
	case p.tree.Nodes[0].Kind == value.Unreadable:
		return schema.InBody(p.tree.Nodes[0].Problem())
	case p.tree.Nodes[0].Kind != value.Object:
		return schema.InBody(errNotObject)
	}
	return nil
}

// readTime follows parse. A null body has no time of its own.
func (p *bodyParser) readTime(r *kgo.Record) (err error) {
	if p.cfg.Time.Name != "" && r.Value != nil {
		p.time, err = p.times.read(&p.cfg.Time, &p.tree, r.Timestamp)
	}
	return err
}

func (p *bodyParser) parseFramed(body []byte) error {
	decoder, err := p.cfg.Registry.Cached(body)
	if err != nil {
		return err
	}
	p.declared = decoder.Columns()
	return decoder.Parse(&p.tree, body)
}

// pathValues appends the text of each of the path's fields, or "" where the body has none. They are valid until the next parse.
func (p *bodyParser) pathValues(values []string) ([]string, error) {
	for _, name := range p.cfg.PathFields {
		var n value.Node
		if at := p.tree.Find(name); at >= 0 {
			n = p.tree.Nodes[at]
		}
		switch n.Kind {
		case value.Object, value.Array:
			return values, fmt.Errorf("the field %.60q is an object or an array, and the path needs a plain value; name a field inside it", name)
		case value.Unreadable:
			return values, fmt.Errorf("the field %.60q, which is in the path, %w", name, n.Problem())
		case value.String, value.Untyped, value.Number, value.Null:
			values = append(values, n.Text)
		default:
			start := len(p.tree.Buffer)
			p.tree.Buffer = n.AppendText(p.tree.Buffer)
			values = append(values, p.tree.Since(start))
		}
	}
	return values, nil
}

// addColumnsOf grows a schema by a record's fields, or returns why it is a dead letter, which adds none.
func (p *bodyParser) addColumnsOf(r *kgo.Record, g *schema.Growth) (err error) {
	if err = p.parse(r); err == nil {
		err = p.readTime(r)
	}
	if err == nil {
		p.addColumns(g)
	}
	return err
}

// addColumns grows a schema by the body's fields.
func (p *bodyParser) addColumns(g *schema.Growth) {
	if p.declared != nil {
		g.Declare(p.declared)
	}
	g.Infer(&p.tree, p.time.Node)
}
