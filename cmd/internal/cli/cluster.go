package cli

import (
	"encoding/json"
	"fmt"
	"os"

	"github.com/markern/markern/compute/cluster"
	"github.com/markern/markern/compute/job"
)

// ClusterFlags run a command as tasks on a cluster.
type ClusterFlags struct {
	Slurm        bool     `group:"Cluster" help:"Run as job arrays on Slurm, submitting only what is missing, and wait."`
	Tasks        int      `group:"Cluster" placeholder:"N" default:"16" needs:"slurm detach print-scripts sbatch step" help:"Into how many tasks each step is split. The default is ${default}."`
	Sbatch       []string `group:"Cluster" sep:"none" placeholder:"OPTION" help:"An option for sbatch, as in --sbatch=--partition=long. It may be repeated."`
	Detach       bool     `group:"Cluster" help:"Submit to Slurm and return. The same command with --slurm in its place waits."`
	PrintScripts bool     `group:"Cluster" help:"Print the batch scripts, and submit nothing."`
	Step         string   `group:"Cluster" placeholder:"NAME" help:"Run one task of this step here. With --step list, print the steps and their tasks."`
	Index        int      `group:"Cluster" placeholder:"N" needs:"step" help:"Which task of --step, from 0."`
}

// Clustered tells whether the command should call RunPlan in place of doing the work itself.
func (f ClusterFlags) Clustered() bool {
	return f.Slurm || f.Step != "" || f.Detach || f.PrintScripts || len(f.Sbatch) > 0
}

// RunPlan does what the flags ask with the plan for so many tasks. Once the job is finished it prints its
// result, under --json or if always is set.
func (f ClusterFlags) RunPlan(s *Session, always bool, plan func(tasks int) (cluster.Plan, error)) error {
	if f.Tasks < 1 || f.Tasks > cluster.MaxTasks {
		return job.UsageError(fmt.Sprintf("--tasks must lie between 1 and %d", cluster.MaxTasks))
	}
	p, err := plan(f.Tasks)
	if err != nil {
		return err
	}
	switch f.Step {
	case "":
	case "list":
		return listSteps(s, p)
	default:
		return p.Run(s.Ctx, s.Env, f.Step, f.Index)
	}
	program, err := os.Executable()
	if err != nil {
		return err
	}
	slurm := cluster.Slurm{Plan: p, Command: append([]string{program}, os.Args[1:]...), Options: append(s.resources(), f.Sbatch...)}
	if f.PrintScripts {
		return printScripts(slurm)
	}
	if err := slurm.Submit(s.Ctx, s.Env); err != nil || f.Detach {
		return err
	}
	if err := slurm.Wait(s.Ctx, s.Env); err != nil {
		return err
	}
	s.Env.Note(fmt.Sprintf("wrote %s; the tasks' logs are in %s", p.Output, p.Folder()))
	if result, finished := p.Result(); finished && (always || s.JSON) {
		return Print(s, json.RawMessage(result))
	}
	return nil
}

// resources asks Slurm for the threads and memory that the command line names, with room above the cap.
func (s *Session) resources() (options []string) {
	if s.flags.Threads > 0 {
		options = append(options, fmt.Sprint("--cpus-per-task=", s.flags.Threads))
	}
	if s.flags.Memory > 0 {
		options = append(options, fmt.Sprintf("--mem=%dM", s.flags.Memory/4*5>>20+1))
	}
	return options
}

func listSteps(s *Session, p cluster.Plan) error {
	if err := p.Prepare(s.Env, func() error { return nil }); err != nil {
		return err
	}
	for _, step := range p.Steps {
		if _, err := fmt.Printf("%s\t%d\n", step.Name, step.Tasks); err != nil {
			return err
		}
	}
	return nil
}

func printScripts(slurm cluster.Slurm) error {
	for _, step := range slurm.Steps {
		script, err := slurm.Script(step)
		if err != nil {
			return err
		}
		if _, err := fmt.Println(script); err != nil {
			return err
		}
	}
	return nil
}
