package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/busq/busq/bench/harness"
	"github.com/busq/busq/bench/load"
	"github.com/busq/busq/raft/porttest"
)

// The soft limit is raised from 32 so that a batch of 100 is not held up by flow control.
const rabbitConfig = `listeners.tcp.1 = %s
tcp_listen_options.nodelay = true
distribution.listener.interface = 127.0.0.1
quorum_queue.commands_soft_limit = 512
cluster_formation.peer_discovery_backend = classic_config
cluster_formation.classic_config.nodes.1 = n1@localhost
cluster_formation.classic_config.nodes.2 = n2@localhost
cluster_formation.classic_config.nodes.3 = n3@localhost
`

// erlangFlags keep every Erlang process on loopback, and stop idle schedulers from spinning on shared cores.
const erlangFlags = "-start_epmd false -kernel inet_dist_use_interface {127,0,0,1} +sbwt none +sbwtdcpu none +sbwtdio none"

// rabbitLeader is the node that declares every queue, and so leads it.
const rabbitLeader = 0

type rabbitCluster struct {
	program, epmdProgram, folder, release string

	addresses, distribution []string
	environment             []string
	// epmd is Erlang's registry of nodes. This cluster has its own, and so never meets another on the machine.
	epmd      *harness.Process
	processes [nodeCount]*harness.Process
}

func newRabbit(s settings, folder string) (system, error) {
	program, err := exec.LookPath(s.rabbitmq)
	if err != nil {
		return nil, fmt.Errorf("%w: install RabbitMQ 4.2, or set RABBITMQ_SERVER", err)
	}
	epmd, err := exec.LookPath(filepath.Join(filepath.Dir(program), "epmd"))
	if err != nil {
		epmd, err = exec.LookPath("epmd")
		if err != nil {
			return nil, fmt.Errorf("%w: put Erlang's programs on PATH", err)
		}
	}
	addresses, err := porttest.FreeAddresses(2*nodeCount + 1)
	if err != nil {
		return nil, err
	}
	inherited := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "RABBITMQ_") })
	r := &rabbitCluster{
		program: program, epmdProgram: epmd, folder: folder, addresses: addresses[:nodeCount],
		distribution: addresses[nodeCount:],
		environment: append(inherited,
			"HOME="+folder, "PATH="+filepath.Dir(epmd)+string(os.PathListSeparator)+os.Getenv("PATH"),
			"ERL_EPMD_ADDRESS=127.0.0.1", "ERL_EPMD_PORT="+port(addresses[2*nodeCount]), "ERL_FLAGS="+erlangFlags,
			"RABBITMQ_CONF_ENV_FILE="+filepath.Join(folder, "none"),
			"RABBITMQ_ENABLED_PLUGINS_FILE="+filepath.Join(folder, "plugins"),
			"RABBITMQ_MNESIA_BASE="+filepath.Join(folder, "data"), "RABBITMQ_LOG_BASE="+folder, "RABBITMQ_LOGS=-",
		),
	}
	err = os.WriteFile(filepath.Join(folder, ".erlang.cookie"), []byte(rand.Text()), 0o400)
	for i, address := range r.addresses {
		err = errors.Join(err, os.WriteFile(r.path(i)+".conf", fmt.Appendf(nil, rabbitConfig, address), 0o600))
	}
	return r, err
}

func port(address string) string {
	_, port, _ := net.SplitHostPort(address)
	return port
}

func (r *rabbitCluster) path(node int) string {
	return filepath.Join(r.folder, fmt.Sprint("n", node+1))
}

func (r *rabbitCluster) start(ctx context.Context) (err error) {
	if !r.epmd.Running() {
		command := exec.Command(r.epmdProgram)
		command.Env = r.environment
		r.epmd, err = harness.Launch(command, filepath.Join(r.folder, "epmd.log"))
		if err != nil {
			return err
		}
	}
	for i := range r.processes {
		if r.processes[i].Running() {
			continue
		}
		command := exec.Command(r.program)
		command.Env = slices.Concat(r.environment, []string{
			"RABBITMQ_NODENAME=" + filepath.Base(r.path(i)) + "@localhost",
			"RABBITMQ_DIST_PORT=" + port(r.distribution[i]), "RABBITMQ_CONFIG_FILE=" + r.path(i) + ".conf",
		})
		r.processes[i], err = harness.Launch(command, r.path(i)+".log")
		if err != nil {
			return err
		}
	}
	for i, process := range r.processes {
		err := process.Await(ctx, func() error {
			connection, err := r.dial(i)
			if err != nil {
				return err
			}
			r.release = fmt.Sprintf("RabbitMQ %v on %v", connection.Properties["version"], connection.Properties["platform"])
			return connection.Close()
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// dial signs in as the guest that every new node has, for loopback only.
func (r *rabbitCluster) dial(node int) (*amqp.Connection, error) {
	return amqp.Dial("amqp://" + r.addresses[node])
}

func (r *rabbitCluster) version() string { return r.release }

func (r *rabbitCluster) nodes() []*harness.Process { return r.processes[:] }

func (r *rabbitCluster) stop() {
	for _, process := range r.processes {
		process.Kill()
	}
	r.epmd.Kill()
}

// onNode calls act with a channel on a new connection to the given node.
func (r *rabbitCluster) onNode(node int, act func(*amqp.Channel) error) error {
	connection, err := r.dial(node)
	if err != nil {
		return err
	}
	defer connection.Close()
	channel, err := connection.Channel()
	if err != nil {
		return err
	}
	return act(channel)
}

func (r *rabbitCluster) open(_ context.Context, workload row, _ contender) (*session, error) {
	if workload.bound {
		return r.openExchange(workload)
	}
	q, err := r.declare(workload)
	return &session{queue: q, leader: r.processes[rabbitLeader], close: q.close}, err
}

// openExchange makes a fan-out exchange, with a quorum queue for each subscriber.
func (r *rabbitCluster) openExchange(workload row) (*session, error) {
	publisher := &rabbitQueue{cluster: r, exchange: rand.Text(), entry: rabbitLeader}
	var queues []*rabbitQueue
	bind := func(ctx context.Context) (load.Get, error) {
		q, err := r.declare(workload)
		queues = append(queues, q)
		if err == nil {
			err = r.onNode(rabbitLeader, func(channel *amqp.Channel) error {
				return channel.QueueBind(q.name, "", publisher.exchange, false, nil)
			})
		}
		if err != nil {
			return nil, err
		}
		return q.Consumer(ctx, workload.load.Batch)
	}
	remove := func(ctx context.Context) (err error) {
		publisher.disconnect()
		for _, q := range queues {
			err = errors.Join(err, q.close(ctx))
		}
		return err
	}
	return boundSession(publisher.Producer, bind, remove), r.onNode(rabbitLeader, func(channel *amqp.Channel) error {
		const (
			durable           = true
			goesWithItsQueues = true
		)
		return channel.ExchangeDeclare(publisher.exchange, amqp.ExchangeFanout, durable, goesWithItsQueues, false, false, nil)
	})
}

func (r *rabbitCluster) declare(workload row) (*rabbitQueue, error) {
	q := &rabbitQueue{cluster: r, name: rand.Text(), entry: workload.entry(rabbitLeader), share: workload.sharesConnection()}
	err := r.onNode(rabbitLeader, func(channel *amqp.Channel) error {
		_, err := channel.QueueDeclare(q.name, true, false, false, false, amqp.Table{
			"x-queue-type": "quorum", "x-quorum-initial-group-size": nodeCount, "x-queue-leader-locator": "client-local",
		})
		return err
	})
	// Nodes that had failed to form one cluster would be measured with no replication.
	for node := 1; err == nil && node < nodeCount; node++ {
		err = r.onNode(node, func(channel *amqp.Channel) error {
			_, err := channel.QueueDeclarePassive(q.name, true, false, false, false, nil)
			return err
		})
	}
	return q, err
}
