package cli

import (
	"errors"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// Common is the flags that every command accepts, and the commands that both programs have.
// Those that are `selective` act only on the commands that name them in their tag `uses`.
type Common struct {
	Threads    int           `group:"Common options" placeholder:"N" help:"Threads to use. The default is every CPU that the cgroup and Slurm allow."`
	Memory     Size          `group:"Common options" placeholder:"SIZE" help:"Cap on resident memory, such as 4GiB. The default is three quarters of what is allowed."`
	Temp       string        `group:"Common options" placeholder:"DIR" type:"existingdir" help:"Folder for scratch files. The default is the output's folder for a job that resumes, and else the system's."`
	Checkpoint time.Duration `selective:"" placeholder:"TIME" default:"30s" help:"How often a long job saves the state that it resumes from. The default is ${default}."`
	Seed       uint64        `selective:"" placeholder:"N" default:"1" help:"Seed of every random choice. The default is ${default}."`
	Quiet      bool          `group:"Common options" short:"q" help:"Print only results, warnings and errors."`
	JSON       bool          `group:"Common options" name:"json" help:"Print the result as one JSON object."`
	Version    versionFlag   `group:"Common options" help:"Print the version and the code paths in use."`

	Completion completionCmd `cmd:"" example:"completion bash > completion.bash" help:"Print the script that completes commands and options in a shell."`
	Manual     manualCmd     `cmd:"" hidden:""`
}

func (c *Common) common() *Common { return c }

// Validate is called by kong.
func (c *Common) Validate() error {
	if c.Threads < 0 || c.Threads > 4096 {
		return errors.New("--threads must lie between 1 and 4096")
	} else if c.Checkpoint <= 0 {
		return errors.New("--checkpoint must be above zero")
	}
	return nil
}

// Size is a number of bytes, such as 512MiB, 4GB or 4G. A bare K, M, G or T is binary, as for lmplz and Slurm.
type Size int64

// UnmarshalText is called by kong.
func (s *Size) UnmarshalText(text []byte) error {
	spelling := strings.ToUpper(string(text))
	if strings.TrimRight(spelling, "KMGT") != spelling {
		spelling += "iB"
	}
	n, err := humanize.ParseBytes(spelling)
	if err != nil || n == 0 || n > math.MaxInt64 {
		return errors.New(strconv.Quote(string(text)) + " is not a size such as 512MiB or 4GiB")
	}
	*s = Size(n)
	return nil
}
