package lm_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/markern/markern/compute/job"
	"github.com/markern/markern/compute/lm"
	"github.com/markern/markern/compute/nextword"
	"github.com/markern/markern/compute/ngram"
	"github.com/markern/markern/compute/text"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// trained returns a trigram model of five short lines.
func trained() *lm.Backoff {
	dir, err := os.MkdirTemp("", "example")
	check(err)
	defer os.RemoveAll(dir)
	ctx, corpus, path := context.Background(), filepath.Join(dir, "corpus.txt"), filepath.Join(dir, "model.lm")
	check(os.WriteFile(corpus, []byte("a b\na b c\nb c\na c\nc\n"), 0o600))

	_, err = lm.Train(ctx, job.Env{}, []string{corpus}, path, lm.Options{Options: ngram.Options{Order: 3}})
	check(err)
	model, err := lm.OpenBackoff(ctx, job.Env{}, path, text.Settings{})
	check(err)
	return model
}

// Train a model, and ask it for the next word.
func Example() {
	model := trained()
	defer model.Close()

	next, err := nextword.Next(model, "a", 2)
	check(err)
	for _, c := range next {
		fmt.Printf("%s %.3f\n", c.Word, c.Probability)
	}
	// Output:
	// b 0.515
	// c 0.364
}

// Score a sentence word by word. A state is a plain value, so a decoder may copy it to try several words.
func ExampleBackoff_Score() {
	model := trained()
	defer model.Close()

	state, err := model.Start()
	check(err)
	var total float32
	for _, word := range []string{"a", "b", "z", "</s>"} {
		total += model.Score(&state, model.Lexicon().Vocabulary.ID(word))
	}
	check(model.Err())
	fmt.Printf("%.4f\n", total)
	// Output: -2.9572
}
