package textkernel

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/internal/testkit"
)

// A fault within OpenBLAS cannot be caught, so nothing that goes there may lie in a mapping.
func TestTheMatricesOutliveAFileThatShrinks(t *testing.T) {
	fitted, _ := fit(t, grammar(t, 4, 100, 9), Options{Vectors: randomVectors(t, 9, 4)})
	path := filepath.Join(t.TempDir(), "model.krr")
	out, err := job.Create(job.Env{}, path)
	testkit.Must(t, err)
	defer out.Close()
	testkit.Must(t, fitted.Write(t.Context(), job.Env{}, out))
	m, err := Open(job.Env{}, path)
	testkit.Must(t, err)
	defer m.Close()
	testkit.Must(t, os.Truncate(path, 0))
	matrices := func(m *Model) []float32 {
		return slices.Concat(m.Encoder.vectors.Data, m.Softmax.coef.Data, m.Softmax.outputs.Data)
	}
	testkit.Must(t, job.Guard(func() error {
		if !slices.Equal(matrices(m), matrices(fitted)) {
			t.Error("they differ from the fitted ones")
		}
		return nil
	}))
}
