package log

import (
	"testing"

	"github.com/cockroachdb/pebble/v2"
)

// waitingDB takes the permit if it was refused one, as Pebble does.
type waitingDB struct {
	pebble.DBForCompaction
	waiting bool
	started int
	// afterOffer runs once, when an offer has been declined.
	afterOffer func()
}

func (db *waitingDB) ask(c *compactionScheduler) {
	if granted, _ := c.TrySchedule(); granted {
		db.started++
	} else {
		db.waiting = true
	}
}

func (db *waitingDB) Schedule(pebble.CompactionGrantHandle) bool {
	if db.waiting {
		db.waiting, db.started = false, db.started+1
		return true
	}
	if after := db.afterOffer; after != nil {
		db.afterOffer = nil
		after()
	}
	return false
}

func TestCompactionsWaitForTheOpeningAndForEachOtherAndNoneIsForgotten(t *testing.T) {
	c, db := new(compactionScheduler), new(waitingDB)
	c.Register(1, db)
	for _, step := range []struct {
		name    string
		do      func()
		started int
	}{
		{"asking while opening", func() { db.ask(c) }, 0},
		{"opened", c.Done, 1},
		{"asking as the permit is put back", func() { db.afterOffer = func() { db.ask(c) }; c.Done() }, 2},
		{"asking when free", func() { c.Done(); db.ask(c) }, 3},
		{"asking when busy", func() { db.ask(c) }, 3},
		{"closed", func() { c.Unregister(); c.Done() }, 3},
	} {
		step.do()
		if db.started != step.started {
			t.Fatalf("%s: %d have started, want %d", step.name, db.started, step.started)
		}
	}
}
