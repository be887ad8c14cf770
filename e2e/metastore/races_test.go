package metastore_test

import (
	"bytes"
	"io"
	"net"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"sluice/deployments/local"
	"sluice/e2e/harness"
	"sluice/internal/metastore"
)

func twoCallersAtOnce(s *scene) {
	dirs := s.mkdirs(hours(20)...)
	callers := map[string]*metastore.Catalog{first: s.catalog, second: s.another()}
	var added, dropped atomic.Int64
	together := func(work func(catalog *metastore.Catalog, fields string) error) {
		s.Helper()
		var group errgroup.Group
		for fields, catalog := range callers {
			for range 2 { // each client has two callers too
				group.Go(func() error { return work(catalog, fields) })
			}
		}
		harness.Must(s, group.Wait())
	}
	ensure := func(catalog *metastore.Catalog, fields string) error {
		_, err := catalog.Ensure(s.Context(), s.want(fields))
		return err
	}
	together(ensure)
	together(func(catalog *metastore.Catalog, fields string) error {
		n, err := catalog.AddPartitions(s.Context(), s.want(fields), dirs)
		added.Add(int64(n))
		return err
	})
	s.requireColumns("id bigint", "user struct<name:string>", "tags array<string>")
	requireEqual(s, "the partitions", s.partitionNames(), dirs)

	together(func(catalog *metastore.Catalog, _ string) error { return ensure(catalog, second+late) })
	s.requireColumns("id bigint", "user struct<name:string>", "tags array<string>", "late double")
	together(func(catalog *metastore.Catalog, fields string) error {
		n, err := catalog.DropPartitions(s.Context(), s.want(fields), dirs[:5])
		dropped.Add(int64(n))
		return err
	})
	requireEqual(s, "the partitions", s.partitionNames(), dirs[5:])
	if added.Load() != 20 || dropped.Load() < 5 {
		s.Errorf("added %d, dropped %d", added.Load(), dropped.Load())
	}
}

const late = `,{"name":"late","type":["null","double"]}`

// overtaken returns a client whose first call of a method reaches the metastore only after something else has happened.
func (s *scene) overtaken(method string, meanwhile func()) *metastore.Catalog {
	var once sync.Once
	relay := harness.NewRelay(s, local.FreeAddr(), s.Addr, func(client, server net.Conn) {
		harness.Both(client, server, func() { _, _ = io.Copy(client, server) }, func() {
			for request := make([]byte, 1<<16); ; {
				n, err := client.Read(request)
				if bytes.Contains(request[:n], []byte(method)) {
					once.Do(meanwhile)
				}
				if _, failure := server.Write(request[:n]); err != nil || failure != nil {
					return
				}
			}
		})
	})
	return open(s.T, metastore.Options{Addresses: []string{relay.Addr}})
}

func anOvertakenCallerUndoesNothing(s *scene) {
	ensureMeanwhile := func(fields string) func() {
		want := s.want(fields)
		return func() {
			if _, err := s.catalog.Ensure(s.Context(), want); err != nil {
				s.Error(err)
			}
		}
	}
	_, err := s.overtaken("create_table", ensureMeanwhile(first)).Ensure(s.Context(), s.want(second))
	harness.Must(s, err)
	s.requireColumns("id bigint", "user struct<name:string>", "tags array<string>")

	_, err = s.overtaken("add_partitions_req", ensureMeanwhile(second+late)).AddPartitions(s.Context(), s.want(second), s.mkdirs("dt=1/hour=1"))
	harness.Must(s, err)
	s.requireColumns("id bigint", "user struct<name:string>", "tags array<string>", "late double")

	older := second + late + `,{"name":"older","type":"int"}`
	newer := older + `,{"name":"newer","type":"int"}`
	_, err = s.overtaken("alter_table", ensureMeanwhile(newer)).Ensure(s.Context(), s.want(older))
	harness.Must(s, err)
	if s.version == local.Hive3 { // which cannot compare and swap, so the newer caller puts its column back
		requireEqual(s, "the columns that were undone", s.ensure(newer).MissingColumns, []string{"newer"})
	}
	s.requireColumns("id bigint", "user struct<name:string>", "tags array<string>", "late double", "older int", "newer int")
}
