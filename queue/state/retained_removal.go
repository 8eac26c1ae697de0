package state

// When a value goes and nothing replaces it, its subscribers are told. Only a node that has such subscribers works that
// out, so nothing in this file may change the state.

// maxRemovalSearchBlocks is what a command may read to tell whether a message with the empty entity was a value.
const maxRemovalSearchBlocks = 16

// removedAs has the word that subscribers hear for each way in which a value can go. A replaced value needs none.
var removedAs = map[eventType]string{
	eventExpired:     "expired",
	eventTaken:       "taken",
	eventDeleted:     "deleted",
	eventDeletedByID: "deleted",
	eventCancelled:   "deleted",
	eventReplied:     "deleted",
	eventMoved:       "deleted",
	eventPurged:      "purged",
}

// A removal is a message that the command has removed from a queue with retain.
type removal struct {
	queue *queue
	rank  rank
	id    uint64
	how   eventType
}

// noteRemoval is called for each message that is about to leave its queue.
func (s *step) noteRemoval(q *queue, b *block, i int, how eventType) {
	if s.HearsValues != nil && s.rules(q).Retain && b.slots[i].phase != delayed && removedAs[how] != "" {
		s.removals = append(s.removals, removal{queue: q, rank: b.rank(i), id: b.id(i), how: how})
	}
}

// announceRemovals adds a notice to Effects.Values for each entity whose value the command has removed and not replaced.
// It must run before advanceHeads, which forgets what an entity has replaced.
func (s *step) announceRemovals() {
	if len(s.removals) == 0 {
		return
	}
	// An entity from before format 3 does not remember its newest push. Of its removed messages, that is the last stored.
	var values []removal
	newest := map[entityName]uint64{}
	finders := map[*queue]*valueFinder{}
	for _, r := range s.removals {
		finder, known := finders[r.queue]
		if !known && s.HearsValues(s.Project, r.queue.subject) {
			finder = s.newValueFinder(r.queue)
		}
		finders[r.queue] = finder
		if finder != nil && !finder.outdated(r.rank, r.id) {
			values = append(values, r)
			newest[r.publicName()] = max(newest[r.publicName()], r.id)
		}
	}
	for _, r := range values {
		if r.id != newest[r.publicName()] {
			continue
		}
		s.result.Effects.Values = append(s.result.Effects.Values, Announcement{
			Subject:  r.queue.subject,
			Contents: make([]Content, 1),
			Retained: true,
			Removed:  removedAs[r.how],
			project:  &project{epochs: s.project.epochs},
			ids:      idList{r.id},
			ranks:    []rank{{entity: r.rank.entity}},
			// The notice sorts after every message so far, and not after any later one.
			lateOrder: s.project.lastID() + 1,
		})
	}
}

func (r *removal) publicName() entityName {
	return entityName{queueName: r.queue.queueName, name: r.rank.publicEntity()}
}

// newValueFinder returns a finder that sees the command's changes, and adds nothing to the caches.
func (s *step) newValueFinder(q *queue) *valueFinder {
	finder := &valueFinder{stored: s.tx, queue: q, searchBlocks: maxRemovalSearchBlocks}
	finder.block = func(number uint64) *block {
		name := blockName{project: q.project, number: number}
		if b, cached := s.blocks.get(name); cached {
			return b
		}
		return loadBlock(s.tx, name)
	}
	finder.entity = func(name string) *entity {
		full := entityName{queueName: q.queueName, name: name}
		if e, cached := s.entities.get(full); cached {
			return e
		}
		return loadEntity(s.tx, full)
	}
	return finder
}
