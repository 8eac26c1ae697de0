//go:build !linux && !darwin

package process

import "errors"

func listProcesses(string) ([]processEntry, error) { return nil, errors.ErrUnsupported }
