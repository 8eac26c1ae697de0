//go:build !unix

package server

import "math"

func descriptorLimit() uint64 { return math.MaxUint64 }
