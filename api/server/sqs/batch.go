package sqs

import "slices"

const (
	maxEntries      = 10
	maxEntryIDBytes = 80
)

// An entryID tells apart the entries of a batch.
type entryID struct {
	ID string `json:"Id" xml:"Id"`
}

func (e entryID) id() string { return e.ID }

type failedEntry struct {
	entryID
	SenderFault   bool
	Code, Message string
}

func failure(id entryID, err error) failedEntry {
	f := faultOf(err)
	return failedEntry{entryID: id, SenderFault: f.blame() == "Sender", Code: f.code, Message: f.message}
}

// checkBatch checks the number and the ids of a batch's entries. An error here fails the whole batch.
func checkBatch[Entry interface{ id() string }](entries []Entry) error {
	switch {
	case len(entries) == 0:
		return emptyBatch.fault("There should be at least one entry in the request.")
	case len(entries) > maxEntries:
		return tooManyEntries.fault("Maximum number of entries per request are %d. You have sent %d.", maxEntries, len(entries))
	}
	ids := make([]string, 0, maxEntries)
	for _, entry := range entries {
		switch id := entry.id(); {
		case !isName(id, maxEntryIDBytes):
			return invalidEntryID.fault("A batch entry id can only contain alphanumeric characters, hyphens and underscores. "+
				"It can be at most %d letters long.", maxEntryIDBytes)
		case slices.Contains(ids, id):
			return entryIDsNotDistinct.fault("Id %s repeated.", id)
		default:
			ids = append(ids, id)
		}
	}
	return nil
}
