//go:build !linux && !darwin

package process

import "errors"

func listProcesses() ([]processEntry, error) { return nil, errors.ErrUnsupported }
