package offsets

import "testing"

func TestALargeAnswerTakesTheSlotsThatAreFree(t *testing.T) {
	budget := NewBudget(16 * fetchBytes) // of eight slots
	for _, c := range []struct{ size, slots int }{{0, 1}, {fetchBytes + 100, 1}, {4 * fetchBytes, 4}, {4 * fetchBytes, 2}} {
		slots, err := budget.admit(t.Context(), budget.queueOf(1), func() (int, error) { return c.size, nil })
		if int(slots) != c.slots || err != nil {
			t.Errorf("an answer of %d bytes has %d slots, want %d; error: %v", c.size, slots, c.slots, err)
		}
	}
	if budget.slots.TryAcquire(1) {
		t.Error("a ninth slot is free")
	}
}
