package state

import "hash/crc32"

// A carrier is a program that stores messages elsewhere and then deletes them here. If its lock lapses, only that carrier
// can find out whether it stored them. So a lock that names a carrier marks its messages, and a later lock by another
// carrier is told that they are in doubt. A release says that its own lock stored nothing, and takes that lock's mark back.

// unknownCarrier marks a message that was moved while it had a mark. It has a new id, which its carrier would not recognize.
const unknownCarrier = 1

// CarrierMark returns the mark for a carrier's name, or zero if the name is empty.
func CarrierMark(name string) uint32 {
	if name == "" {
		return 0
	}
	return max(crc32.ChecksumIEEE([]byte(name)), unknownCarrier+1)
}

// markCarried notes a lock by a carrier, which may be zero for none. An earlier mark stays.
func (s *slot) markCarried(carrier uint32) {
	s.carriedBefore = s.carrier != 0
	if !s.carriedBefore {
		s.carrier = carrier
	}
}

// unmarkCarried notes a release. A message that is made dead loses any mark, since a redrive is a decision to send it again.
func (s *slot) unmarkCarried(dead bool) {
	if dead || !s.carriedBefore {
		s.carrier = 0
	}
	s.carriedBefore = false
}

// inDoubtFor reports whether the message has the mark of another carrier than this one.
func (s *slot) inDoubtFor(carrier uint32) bool {
	return carrier != 0 && s.carrier != 0 && s.carrier != carrier
}
