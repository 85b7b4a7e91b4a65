package job

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// maxLinks is how many symbolic links a path may lead through, as in Linux.
const maxLinks = 40

// Place returns the absolute path, free of links, of the regular file that an output called path makes or replaces.
// It fails if that is one of inputs, or is protected against writing.
func Place(path string, inputs ...string) (string, error) {
	existing, err := os.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return "", writeError(path, outputRemedy, err)
	case existing.IsDir():
		return "", UsageError(path + " is a folder; give the name of a file")
	default:
		if err := refuseInputs(path, existing, inputs); err != nil {
			return "", err
		}
		for _, stream := range []*os.File{os.Stdout, os.Stderr} {
			if info, err := stream.Stat(); err == nil && os.SameFile(info, existing) {
				return "", UsageError(path + " also takes this run's standard output or error; choose another output")
			}
		}
		// A rename asks only the folder, and would override the file's own protection.
		if err := unix.Access(path, unix.W_OK); err != nil {
			return "", writeError(path, outputRemedy, err)
		}
	}
	place, err := resolve(path)
	if err != nil {
		return "", writeError(path, outputRemedy, err)
	}
	return place, nil
}

func refuseInputs(name string, output fs.FileInfo, inputs []string) error {
	for _, input := range inputs {
		if info, err := statInput(input); err == nil && info.Mode().IsRegular() && os.SameFile(info, output) {
			return UsageError(name + " is also an input, and would be lost; choose another output")
		}
	}
	return nil
}

func statInput(path string) (fs.FileInfo, error) {
	if path == Stdio {
		return os.Stdin.Stat()
	}
	return os.Stat(path)
}

// resolve follows a path as the system would, also through a link to a file that does not exist yet.
// Cleaning it first would make "missing/../a" and "a/" name the file a, which they do not.
func resolve(path string) (string, error) {
	if !filepath.IsAbs(path) {
		here, err := os.Getwd()
		if err != nil {
			return "", err
		}
		path = here + "/" + path
	}
	for range maxLinks {
		folder, name := filepath.Split(path)
		folder, err := filepath.EvalSymlinks(folder)
		if err != nil || name == "" {
			return "", cmp.Or(err, error(unix.EISDIR))
		}
		place := filepath.Join(folder, name)
		if path, err = os.Readlink(place); err != nil {
			return place, nil // it is no link
		} else if !filepath.IsAbs(path) {
			path = folder + "/" + path
		}
	}
	return "", unix.ELOOP
}
