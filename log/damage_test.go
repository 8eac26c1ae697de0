package log

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

// corrupt changes the one file that matches a pattern.
func corrupt(t *testing.T, pattern string, change func(data []byte) []byte) {
	t.Helper()
	paths, _ := filepath.Glob(pattern)
	if len(paths) != 1 {
		t.Fatalf("%s matches %v", pattern, paths)
	}
	data, err := os.ReadFile(paths[0])
	must(t, err)
	data = change(data)
	if data == nil {
		must(t, os.Remove(paths[0]))
	} else {
		must(t, os.WriteFile(paths[0], data, 0o600))
	}
}

func TestDamageInTheFirstEntriesIsFoundAtOpen(t *testing.T) {
	options := Options{Dir: t.TempDir()}
	f, err := Open(options)
	must(t, err)
	appendEntries(t, f, 1, 100, 1, 1000)
	apply(f, 1, 100, 1)
	must(t, f.flushPebble(f.Log.db))
	must(t, f.Close())
	corrupt(t, options.Dir+"/log/*.sst", func(data []byte) []byte { data[500] ^= 1; return data })
	if _, err := Open(options); !errors.Is(err, ErrDamaged) {
		t.Fatalf("opening gave %v", err)
	}
}

// withBlob makes a closed folder whose state has one blob file.
func withBlob(t *testing.T, options Options) (pattern string) {
	f, err := Open(options)
	must(t, err)
	f.State.Update(func(tx *Tx) { tx.Set([]byte("payload"), dataOf(1, 5000)) })
	must(t, f.Close())
	return options.Dir + "/state-1/*.blob"
}

func TestAMissingBlobIsFoundAtOpen(t *testing.T) {
	options := Options{Dir: t.TempDir()}
	corrupt(t, withBlob(t, options), func([]byte) []byte { return nil })
	if _, err := Open(options); !errors.Is(err, ErrDamaged) {
		t.Fatalf("opening gave %v", err)
	}
}

func TestADamagedBlobEndsTheNodeAndIsRemembered(t *testing.T) {
	for name, change := range map[string]func([]byte) []byte{
		"truncated": func(data []byte) []byte { return data[:len(data)/2] },
		"flipped":   func(data []byte) []byte { data[100] ^= 1; return data },
	} {
		t.Run(name, func(t *testing.T) {
			failures := make(chan error, 1)
			options := Options{Dir: t.TempDir(), Fatal: func(err error) { failures <- err }}
			corrupt(t, withBlob(t, options), change)
			f, err := Open(options)
			must(t, err)
			go func() {
				f.State.Digest()
				failures <- errors.New("the read went through")
			}()
			if err := <-failures; !errors.Is(err, ErrDamaged) {
				t.Fatal(err)
			}
			_ = f.Close() // it repeats the failure
			if _, err := Open(options); !errors.Is(err, ErrDamaged) {
				t.Fatalf("the next start gave %v", err)
			}
		})
	}
}
