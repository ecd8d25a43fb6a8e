; A one-room house. The predicates are named as in ALFWorld, so that the same
; tasks and the same expert serve both.
(define (domain house)
  (:requirements :adl :typing)
  (:types player spot furniture thing kind)
  (:predicates
    (atLocation ?p - player ?s - spot)
    (receptacleAtLocation ?f - furniture ?s - spot)
    (receptacleType ?f - furniture ?k - kind)
    (objectType ?t - thing ?k - kind)
    (canContain ?outer ?inner - kind)
    (inReceptacle ?t - thing ?f - furniture)
    (holds ?p - player ?t - thing)
    (openable ?f - furniture) (opened ?f - furniture)
    (pickupable ?t - thing)
    (cleanable ?t - thing) (isClean ?t - thing)
    (heatable ?t - thing) (isHot ?t - thing)
    (coolable ?t - thing) (isCool ?t - thing)
    (toggleable ?t - thing) (isToggled ?t - thing))

  (:action go
    :parameters (?p - player ?from ?to - spot ?f - furniture)
    :precondition (and (atLocation ?p ?from) (receptacleAtLocation ?f ?to))
    :effect (and (not (atLocation ?p ?from)) (atLocation ?p ?to)))

  (:action open
    :parameters (?p - player ?s - spot ?f - furniture)
    :precondition (and (atLocation ?p ?s) (receptacleAtLocation ?f ?s) (openable ?f) (not (opened ?f)))
    :effect (opened ?f))

  (:action take
    :parameters (?p - player ?s - spot ?f - furniture ?t - thing)
    :precondition (and (atLocation ?p ?s) (receptacleAtLocation ?f ?s) (inReceptacle ?t ?f) (pickupable ?t)
      (or (opened ?f) (not (openable ?f)))
      (not (exists (?other - thing) (holds ?p ?other))))
    :effect (and (holds ?p ?t) (not (inReceptacle ?t ?f))))

  (:action put
    :parameters (?p - player ?s - spot ?f - furniture ?t - thing)
    :precondition (and (holds ?p ?t) (atLocation ?p ?s) (receptacleAtLocation ?f ?s)
      (or (opened ?f) (not (openable ?f)))
      (exists (?outer ?inner - kind)
        (and (receptacleType ?f ?outer) (objectType ?t ?inner) (canContain ?outer ?inner))))
    :effect (and (inReceptacle ?t ?f) (not (holds ?p ?t))))

  (:action wash
    :parameters (?p - player ?s - spot ?f - furniture ?t - thing)
    :precondition (and (holds ?p ?t) (cleanable ?t) (atLocation ?p ?s) (receptacleAtLocation ?f ?s) (receptacleType ?f sink))
    :effect (isClean ?t))

  (:action heat
    :parameters (?p - player ?s - spot ?f - furniture ?t - thing)
    :precondition (and (holds ?p ?t) (heatable ?t) (atLocation ?p ?s) (receptacleAtLocation ?f ?s) (receptacleType ?f oven))
    :effect (and (isHot ?t) (not (isCool ?t))))

  (:action chill
    :parameters (?p - player ?s - spot ?f - furniture ?t - thing)
    :precondition (and (holds ?p ?t) (coolable ?t) (atLocation ?p ?s) (receptacleAtLocation ?f ?s) (receptacleType ?f fridge))
    :effect (and (isCool ?t) (not (isHot ?t))))

  (:action light
    :parameters (?p - player ?s - spot ?f - furniture ?t - thing)
    :precondition (and (atLocation ?p ?s) (receptacleAtLocation ?f ?s) (inReceptacle ?t ?f) (toggleable ?t))
    :effect (isToggled ?t)))
