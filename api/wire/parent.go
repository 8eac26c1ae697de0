package wire

import (
	"encoding/json"
	"fmt"
	"strconv"
)

// A Parent names the message that a draft becomes a child of. In JSON it is a string for an id, and a number for a position.
type Parent struct {
	// ID is the id of a stored message. If it is empty, the parent is the message at Position in the same batch, counted from 0.
	ID       string
	Position int
}

// String returns the id, or else the position.
func (p Parent) String() string {
	if p.ID != "" {
		return p.ID
	}
	return strconv.Itoa(p.Position)
}

// MarshalJSON implements json.Marshaler.
func (p Parent) MarshalJSON() ([]byte, error) {
	if p.ID != "" {
		return json.Marshal(p.ID)
	}
	return json.Marshal(p.Position)
}

// UnmarshalJSON implements json.Unmarshaler.
func (p *Parent) UnmarshalJSON(data []byte) error {
	*p = Parent{}
	if json.Unmarshal(data, &p.ID) == nil && p.ID != "" {
		return nil
	}
	position, err := strconv.Atoi(string(data))
	if err != nil || position < 0 {
		return fmt.Errorf("%.40s is not a parent; give a message's id, or in a batch the position of an earlier message, from 0", data)
	}
	p.Position = position
	return nil
}
