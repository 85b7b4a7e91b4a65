package text

import (
	"io"

	"github.com/markern/markern/compute/job"
)

// Decoded returns the content of in as UTF-8, from the encoding that its byte-order mark or else the IANA name says.
func Decoded(in *job.Input, encoding string) (io.Reader, error) {
	r, _, err := decode(in, encoding)
	return r, err
}
