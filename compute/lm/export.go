package lm

import (
	"context"
	"fmt"
	"strings"

	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/ngram"
	"github.com/markern/markern/compute/text"
)

// ExportOptions say how to convert a file.
type ExportOptions struct {
	// Settings are for ARPA, which stores none.
	Settings text.Settings
	// Storage is for a backoff model, and List for counts.
	Storage Storage
	List    ngram.ListOptions
}

// Export writes a backoff model again, as ARPA or as a model file, or writes counts as a frequency list.
func Export(ctx context.Context, env job.Env, input, output string, options ExportOptions) error {
	storage, err := options.Storage.For(output)
	if err != nil {
		return err
	}
	out, err := job.Create(env, output, input)
	if err != nil {
		return err
	}
	defer out.Close()
	model, err := Open(ctx, env, input, options.Settings)
	if err != nil {
		return err
	}
	defer model.Close()
	if m, ok := model.(*Markov); ok {
		if options.Storage != (Storage{}) || storage.ARPA && output != job.Stdio || strings.HasSuffix(output, ".lm") {
			return noBackoffForm(input)
		}
		if err := m.Counts.WriteList(ctx, env, out, options.List); err != nil {
			return err
		}
		return out.Commit()
	}
	if list := options.List; len(list.Orders) > 0 || list.AtLeast > 0 || list.Top > 0 || list.Markers || list.Raw || strings.Contains(output+".", ".tsv.") {
		return job.UsageError(input + " keeps no counts, so it has no frequency list; export the count file from `ngramd count`")
	}
	to, err := newDestination(out, storage)
	if err != nil {
		return err
	}
	return to.Write(ctx, env, model.(*Backoff))
}

func noBackoffForm(path string) error {
	return fmt.Errorf("%s holds counts, and has no backoff form; train a Kneser-Ney model with `ngramd train`", path)
}
