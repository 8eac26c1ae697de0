package workload

import (
	"context"
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/busq/busq/api/wire"
	"github.com/busq/busq/bench/faults/check"
	"github.com/busq/busq/bench/harness/rest"
)

// A rotation lane has devices push to one queue, and rotate their own tokens between the pushes.
type rotation struct {
	check.Rotation
	lane    *Lane
	devices []*device
}

// A device makes one call at a time, so it needs no lock.
type device struct {
	*rotation
	name, id string
	// secret is the newest that the device has been told. overlapping has those that may still work, and ended those that must not.
	secret             string
	overlapping, ended []string
	// unanswered is a rotation that has to be repeated before anything else, or nil.
	unanswered *pendingRotation
	// lastPush is the device's last answered push, which is at lastPushAt in the history and got lastID.
	lastPush   rest.Request
	lastPushAt int
	lastID     string
}

type pendingRotation struct {
	request rest.Request
	begunAt time.Duration
	// endsOthers means that the rotation has no overlap.
	endsOthers bool
}

func newRotation(l *Lane) (script, check.History) {
	r := &rotation{lane: l, Rotation: check.Rotation{Named: l.target.Upgraded}}
	return r, &r.Rotation
}

func (r *rotation) race(ctx context.Context) error {
	var steps []step
	for range 3 {
		d := &device{rotation: r, name: r.lane.unique(r.lane.Name + "-device-")}
		var issued wire.Issued
		if err := r.lane.retry(ctx, rest.Post("/v1/tokens", wire.Issue{Name: d.name, Role: wire.RoleDevice}), &issued); err != nil {
			return err
		}
		d.id = issued.ID
		d.secret = issued.Token
		r.devices = append(r.devices, d)
		steps = append(steps, d.step)
	}
	return r.lane.race(ctx, 100*time.Millisecond, steps...)
}

func (r *rotation) finish(ctx context.Context) error {
	for _, d := range r.devices {
		if err := d.finish(ctx); err != nil {
			return err
		}
	}
	read, err := r.lane.retryingClient().read(ctx, "q")
	if read != nil {
		r.Final = read.Messages
	}
	return err
}

func (d *device) step(ctx context.Context, c *client) error {
	turn := c.random.IntN(4)
	switch {
	case d.unanswered != nil:
		return d.finishRotation(ctx)
	case turn == 0 && d.lane.target.Upgraded:
		overlap := pick(c.random, "0", "0", "1h")
		if len(d.overlapping) > 2 {
			overlap = "0"
		}
		request := d.lane.keyed(rest.Post("/v1/tokens/"+d.id+"/rotate?overlap="+overlap, nil))
		request.Token = d.secret
		d.unanswered = &pendingRotation{request: request, begunAt: Now(), endsOthers: overlap == "0"}
		return d.finishRotation(ctx)
	case turn == 1 && d.lastID != "":
		return d.repeatPush(ctx)
	default:
		return d.push(ctx)
	}
}

// use makes a call with a secret that must be accepted, and repeats it until it is answered. since is when the call, or an
// earlier one that it repeats, was first made.
func (d *device) use(ctx context.Context, request rest.Request, since time.Duration, answer any) (check.Call, error) {
	call, err := d.lane.retryingClient().call(ctx, request, answer)
	if code := rest.Code(err); code == wire.CodeUnauthorized || code == wire.CodeForbidden {
		record(d.lane, &d.Uses, check.SecretUse{Span: check.Span{Start: since, End: call.End}, By: d.name, Valid: true})
		d.secret = ""
		return call, errHistoryFull
	}
	return call, err
}

func (d *device) push(ctx context.Context) error {
	name := d.lane.unique(check.Text)
	request := d.lane.keyed(rest.Post(d.lane.path("q")+"/messages", name))
	request.Token = d.secret
	var pushed wire.Pushed
	call, err := d.use(ctx, request, Now(), &pushed)
	d.lane.mu.Lock()
	defer d.lane.mu.Unlock()
	d.lastPush = request
	d.lastPushAt = len(d.Pushes)
	d.lastID = pushed.ID
	d.Pushes = append(d.Pushes, check.SentPush{Call: call, Name: name, By: d.name})
	return err
}

// repeatPush makes the last push again, with the newest secret.
func (d *device) repeatPush(ctx context.Context) error {
	d.lastPush.Token = d.secret
	var pushed wire.Pushed
	call, err := d.use(ctx, d.lastPush, Now(), &pushed)
	d.lane.mu.Lock()
	defer d.lane.mu.Unlock()
	first := &d.Pushes[d.lastPushAt]
	first.End = call.End
	if err == nil {
		d.Repeats = append(d.Repeats, check.Repeat{Span: first.Span, What: "push", First: d.lastID, Second: pushed.ID})
	}
	return err
}

// finishRotation makes the unanswered rotation twice, as a device would that had lost the first answer.
func (d *device) finishRotation(ctx context.Context) error {
	pending := d.unanswered
	var answers [2]wire.Rotated
	for i := range answers {
		if _, err := d.use(ctx, pending.request, pending.begunAt, &answers[i]); err != nil {
			return err
		}
	}
	record(d.lane, &d.Repeats, check.Repeat{
		Span: check.Span{Start: pending.begunAt, End: Now()}, What: "rotation",
		First: digest(answers[0].Token), Second: digest(answers[1].Token),
	})
	d.overlapping = append(d.overlapping, d.secret)
	if pending.endsOthers {
		d.ended = append(d.ended, d.overlapping...)
		d.overlapping = nil
	}
	d.secret = answers[1].Token
	d.unanswered = nil
	return nil
}

func digest(secret string) string { return fmt.Sprintf("%.4x", sha256.Sum256([]byte(secret))) }

// finish tries the device's secrets on every node, and revokes its token.
func (d *device) finish(ctx context.Context) error {
	if d.unanswered != nil && d.secret != "" {
		if err := d.finishRotation(ctx); err != nil && d.secret != "" {
			return err
		}
	}
	for _, url := range d.lane.target.URLs {
		if d.secret == "" { // The history already says that the device was locked out.
			break
		}
		if err := d.trySecrets(ctx, url); err != nil {
			return err
		}
	}
	return except(d.lane.retry(ctx, rest.Delete("/v1/tokens/"+d.id), nil), wire.CodeNotFound)
}

// trySecrets tries the newest secret on one node, and then the ended ones. A node that accepts the newest has applied every
// rotation. Some of the target's URLs have no node at present, and are passed over.
func (d *device) trySecrets(ctx context.Context, url string) error {
	c := &client{lane: d.lane, url: url, patience: 10 * time.Second}
	for i, secret := range append([]string{d.secret}, d.ended...) {
		request := rest.Get("/v1/whoami")
		request.Token = secret
		start := Now()
		err := c.sendOnce(ctx, request, nil)
		if rest.NotApplied(err) {
			return nil
		}
		if unexplained := except(err, wire.CodeUnauthorized); unexplained != nil {
			return unexplained
		}
		use := check.SecretUse{Span: check.Span{Start: start, End: Now()}, By: d.name, Valid: i == 0, Accepted: err == nil}
		record(d.lane, &d.Uses, use)
	}
	return nil
}
