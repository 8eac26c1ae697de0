package state

import (
	"encoding/binary"
	"iter"
	"sync/atomic"
)

// A keyIndex finds a key's position in its run. It is a hash table with linear probing that is at most half full. A slot
// is zero, or holds a few bits of a key's hash above the key's position plus one. The slots are atomic because the state
// machine adds keys while other goroutines look them up. A closed run's index is stored in pages, so a change to how
// slots are chosen needs a new data format.
type keyIndex []atomic.Uint32

const (
	// positionBits holds maxRunKeys plus one.
	positionBits = 20
	positionMask = 1<<positionBits - 1

	indexPageSlots = 512
	indexSlotBytes = 4
)

// indexSlots returns the number of slots for a run of some capacity, which is a whole number of pages.
func indexSlots(capacity int) int {
	return (2*capacity + indexPageSlots - 1) / indexPageSlots * indexPageSlots
}

func newKeyIndex(capacity int) keyIndex { return make(keyIndex, indexSlots(capacity)) }

// firstSlot returns the slot at which the search for a hash starts.
func firstSlot(hash uint64, slots int) int { return int(hash >> 32 * uint64(slots) >> 32) }

// slotTag returns the bits of a hash that its slot holds.
func slotTag(hash uint64) uint32 { return uint32(hash) &^ positionMask }

func (x keyIndex) add(hash uint64, position int) {
	slot := firstSlot(hash, len(x))
	for x[slot].Load() != 0 {
		slot = (slot + 1) % len(x)
	}
	x[slot].Store(slotTag(hash) | uint32(position+1))
}

// positions yields each position that may hold the key with some hash.
func (x keyIndex) positions(hash uint64) iter.Seq[int] {
	return searchSlots(hash, len(x), func(slot int) uint32 { return x[slot].Load() })
}

// searchSlots is keyIndex.positions for an index whose slots are read by a function.
func searchSlots(hash uint64, slots int, read func(slot int) uint32) iter.Seq[int] {
	return func(yield func(int) bool) {
		for slot := firstSlot(hash, slots); ; slot = (slot + 1) % slots {
			value := read(slot)
			if value == 0 {
				return
			}
			if value&^positionMask == slotTag(hash) && !yield(int(value&positionMask)-1) {
				return
			}
		}
	}
}

func (x keyIndex) pages() int { return len(x) / indexPageSlots }

// appendPage appends the stored form of a page to dst.
func (x keyIndex) appendPage(dst []byte, page int) []byte {
	for slot := page * indexPageSlots; slot < (page+1)*indexPageSlots; slot++ {
		dst = binary.LittleEndian.AppendUint32(dst, x[slot].Load())
	}
	return dst
}

// storedPositions is keyIndex.positions for an index whose pages are stored.
func storedPositions(hash uint64, slots int, loadPage func(page int) []byte) iter.Seq[int] {
	var loaded []byte
	loadedPage := -1
	return searchSlots(hash, slots, func(slot int) uint32 {
		if page := slot / indexPageSlots; page != loadedPage {
			loaded = loadPage(page)
			loadedPage = page
		}
		return binary.LittleEndian.Uint32(loaded[slot%indexPageSlots*indexSlotBytes:])
	})
}
