package gate

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/poolbench/poolbench/internal/store"
)

func TestCreateTempRootRemovesOnlyAbandonedDirectories(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	create := func() string {
		directory, remove, err := createTempRoot()
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = remove() })
		return directory
	}
	inUse, abandoned := filepath.Join(create(), "base"), filepath.Join(os.TempDir(), "poolbench-regress-2", "base")
	for _, directory := range []string{inUse, abandoned} {
		if err := os.MkdirAll(directory, 0o700); err != nil {
			t.Fatal(err)
		}
	}
	if create(); !store.PathExists(inUse) || store.PathExists(abandoned) {
		t.Errorf("the directory in use exists: got %v, expected true; the abandoned one: got %v, expected false", store.PathExists(inUse), store.PathExists(abandoned))
	}
}
