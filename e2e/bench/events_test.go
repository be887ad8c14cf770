//go:build bench

package bench

import (
	_ "embed"
	"fmt"
	"iter"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"
)

//go:embed events.avsc
var eventSchema string

// event is a visitor's action in a web shop. Its fields are those of events.avsc.
type event struct {
	Time     time.Time `avro:"ts"`
	ID       string    `avro:"event_id"`
	User     int64     `avro:"user_id"`
	Action   string    `avro:"action"`
	Page     string    `avro:"page"`
	Country  *string   `avro:"country"`
	Device   string    `avro:"device"`
	Duration int32     `avro:"duration_ms"`
	Price    float64   `avro:"price"`
	SignedIn bool      `avro:"signed_in"`
}

var (
	eventColumns = strings.Fields("ts event_id user_id action page country device duration_ms price signed_in")

	actions   = strings.Fields("page_view page_view page_view page_view page_view click click click search scroll add_to_cart purchase")
	countries = strings.Fields("US US US US US DE DE GB GB IN IN FR BR JP CA ES IT NL PL SE AU MX KR")
	devices   = strings.Fields("android android android iphone iphone desktop desktop tablet")
)

// events gives the same n events each time, about 1,400 to a second of their own time. Users and pages
// follow Zipf's law. A user has one country and device, and a page one price. Ids and durations are noise.
func events(n int) iter.Seq[event] {
	return func(yield func(event) bool) {
		r := rand.New(rand.NewPCG(11, 11))
		users, pages := rand.NewZipf(r, 1.1, 50, 2_000_000), rand.NewZipf(r, 1.1, 4, 50_000)
		now := time.Date(2026, 3, 5, 7, 0, 0, 0, time.UTC)
		for range n {
			now = now.Add(time.Duration(r.IntN(1400)) * time.Microsecond)
			user, page := scatter(users.Uint64()), scatter(pages.Uint64())
			var country *string
			if user>>40%25 > 0 {
				country = &countries[user>>8%uint64(len(countries))]
			}
			if !yield(event{
				Time: now.Truncate(time.Millisecond), ID: uuid(r), User: int64(user % 1_000_000_000),
				Action:  actions[r.IntN(len(actions))],
				Page:    "/" + word(page) + "/" + word(page>>8) + "/" + strconv.FormatUint(page>>16%100_000, 10),
				Country: country, Device: devices[user>>24%uint64(len(devices))],
				Duration: int32(math.Exp(5 + r.NormFloat64())), Price: float64(99+page>>24%20_000) / 100, SignedIn: user>>32%3 > 0,
			}) {
				return
			}
		}
	}
}

// uuid is a random one, of version 4.
func uuid(r *rand.Rand) string {
	high, low := r.Uint64(), r.Uint64()
	return fmt.Sprintf("%08x-%04x-4%03x-%04x-%012x", high>>32, uint16(high>>16), high&0xfff, 0x8000|low>>50, low<<16>>16)
}

// appendJSON escapes nothing, since no event needs it.
func (e event) appendJSON(dst []byte) []byte {
	quoted := func(key, value string) { dst = append(append(append(append(dst, key...), '"'), value...), '"') }
	dst = append(e.Time.AppendFormat(append(dst, `{"ts":"`...), "2006-01-02T15:04:05.000Z"), '"')
	quoted(`,"event_id":`, e.ID)
	dst = strconv.AppendInt(append(dst, `,"user_id":`...), e.User, 10)
	quoted(`,"action":`, e.Action)
	quoted(`,"page":`, e.Page)
	if e.Country == nil {
		dst = append(dst, `,"country":null`...)
	} else {
		quoted(`,"country":`, *e.Country)
	}
	quoted(`,"device":`, e.Device)
	dst = strconv.AppendInt(append(dst, `,"duration_ms":`...), int64(e.Duration), 10)
	dst = strconv.AppendFloat(append(dst, `,"price":`...), e.Price, 'f', 2, 64)
	dst = strconv.AppendBool(append(dst, `,"signed_in":`...), e.SignedIn)
	return append(dst, '}')
}

// row has the event's values in the order of eventColumns.
func (e event) row() row {
	r := row(0).time(e.Time).text(e.ID).integer(e.User).text(e.Action).text(e.Page)
	if e.Country == nil {
		r = r.null()
	} else {
		r = r.text(*e.Country)
	}
	return r.text(e.Device).integer(int64(e.Duration)).float(e.Price).boolean(e.SignedIn)
}
