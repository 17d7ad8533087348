'use strict';

// Names from the user's data reach the page only through textContent and value.

const byId = (id) => document.getElementById(id);
const content = JSON.parse(byId('content').textContent);
const { targets, sections } = content;
const STORAGE_KEY = `sar-mm-review-${content.id}`;
// Cards are made as they come into view, so a page of thousands opens at once.
const CARDS_AT_ONCE = 120;
const SVG = 'http://www.w3.org/2000/svg';

// The state is the list of actions. Undo drops the last one, and replays the others.
let actions = [];
// For each target: nothing, or {decision, label, single}.
let decisions = [];
let section = 0;
let position = 0;
let cards = [];
let classNames = [];
let isKept = true;

function element(tag, text = '', className = '') {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

function say(text) {
  byId('message').textContent = text;
}

// Decisions

function replay() {
  decisions = new Array(targets.length);
  for (const action of actions) {
    const { start, count } = sections[action.section];
    const single = !action.group;
    const first = single ? start + action.position : start;
    for (let index = first; index < first + (single ? 1 : count); index++) {
      if (!single && decisions[index]?.single) continue;
      const label = action.label ?? targets[index].label;
      decisions[index] = action.decision ? { decision: action.decision, label, single } : undefined;
    }
  }
  const typed = actions.map((action) => action.label).filter(Boolean);
  classNames = [...new Set([...content.classes, ...typed])];
}

function restore() {
  try {
    actions = JSON.parse(localStorage.getItem(STORAGE_KEY)) ?? [];
    replay();
  } catch {
    actions = [];
    replay();
  }
}

function store() {
  replay();
  try {
    localStorage.setItem(STORAGE_KEY, JSON.stringify(actions));
    isKept = true;
    say('');
  } catch {
    isKept = false;
    say('This browser cannot keep decisions over a reload. Save them before you leave.');
  }
}

function decide(decision, label, wholeGroup) {
  if (!targets.length) return;
  const group = wholeGroup || byId('scope-group').checked;
  actions.push({ section, position, group, decision, label });
  store();
  if (!decision) show(section, position);
  else if (!group && position + 1 < sections[section].count) show(section, position + 1);
  else if (section + 1 < sections.length) show(section + 1, 0);
  else show(section, position);
}

function undo() {
  const action = actions.pop();
  if (!action) return;
  store();
  show(action.section, action.position);
}

function labelAsTyped() {
  const typed = byId('name').value.trim();
  if (!typed || typed === '?') {
    say('Type the name of a class.');
    return;
  }
  const known = classNames.find((name) => name.toLowerCase() === typed.toLowerCase());
  const wholeGroup = byId('name').dataset.group === 'true';
  leaveName();
  decide('accepted', known ?? typed, wholeGroup);
}

function enterName(wholeGroup) {
  byId('name').dataset.group = wholeGroup;
  byId('name').focus();
  if (wholeGroup) say('This name will label the whole group.');
}

function leaveName() {
  byId('name').value = '';
  byId('grid').focus({ preventScroll: true });
}

function save() {
  const images = content.images.map((image) => ({ ...image, targets: [] }));
  targets.forEach(({ image, box, corners }, index) => {
    const { decision = 'undecided', label } = decisions[index] ?? {};
    const named = decision === 'accepted' ? label : undefined;
    images[image].targets.push({ decision, label: named, box, corners });
  });
  const file = {
    ...content.header,
    page: location.protocol === 'file:' ? location.href : undefined,
    images: images.filter((image) => image.targets.some((t) => t.decision !== 'undecided')),
  };
  const link = element('a');
  link.download = content.download;
  link.href = URL.createObjectURL(new Blob([JSON.stringify(file)], { type: 'application/json' }));
  link.click();
  isKept = true;
  say(`Your browser saves ${content.download}. Give that file to sar-mm extend as the data.`);
}

// Display

function picture(target) {
  const frame = element('div', '', 'picture');
  const source = `data:image/jpeg;base64,${target.thumbnail}`;
  frame.append(Object.assign(element('img'), { src: source, alt: '', draggable: false }));
  if (target.outline) {
    const drawing = frame.appendChild(document.createElementNS(SVG, 'svg'));
    drawing.setAttribute('viewBox', `0 0 ${target.extent.join(' ')}`);
    const polygon = drawing.appendChild(document.createElementNS(SVG, 'polygon'));
    polygon.setAttribute('points', target.outline.join(' '));
  }
  return frame;
}

function prediction(target) {
  return `${target.label}${target.unknown ? '?' : ''} ${target.score.toFixed(2)}`;
}

function paintCard(card, place) {
  const index = sections[section].start + place;
  const { decision = '', label } = decisions[index] ?? {};
  const captions = { accepted: `✓ ${label}`, rejected: '✗ rejected' };
  card.className = `card ${decision}`;
  card.lastChild.textContent = captions[decision] ?? prediction(targets[index]);
  card.setAttribute('aria-selected', place === position);
}

function addCards(wanted) {
  const { start, count } = sections[section];
  while (cards.length < Math.min(wanted, count)) {
    const place = cards.length;
    const card = element('div');
    card.id = `target-${start + place}`;
    card.setAttribute('role', 'option');
    card.append(picture(targets[start + place]), element('span'));
    card.addEventListener('click', () => show(section, place));
    paintCard(card, place);
    cards.push(byId('grid').appendChild(card));
  }
}

function paintSections() {
  sections.forEach(({ start, count }, number) => {
    const decided = decisions.slice(start, start + count).filter(Boolean).length;
    const button = byId('sections').children[number];
    button.lastChild.textContent = `${decided} of ${count} decided`;
    button.classList.toggle('done', decided === count);
    button.setAttribute('aria-current', number === section);
  });
  const total = (kind) => decisions.filter((made) => made?.decision === kind).length;
  const [accepted, rejected] = [total('accepted'), total('rejected')];
  byId('progress').textContent =
    `${accepted} accepted, ${rejected} rejected, ${targets.length - accepted - rejected} undecided`;
  byId('undo').disabled = !actions.length;
  byId('save').disabled = !(accepted + rejected);
}

function paintClasses() {
  const shown = [...byId('names').options].map((option) => option.value);
  if (JSON.stringify(shown) === JSON.stringify(classNames)) return;
  const options = classNames.map((value) => Object.assign(element('option'), { value }));
  const buttons = classNames.map((name, number) => {
    const button = element('button', `${name} `);
    if (number < 9) button.append(element('kbd', number + 1));
    button.addEventListener('click', (event) => decide('accepted', name, event.shiftKey));
    return button;
  });
  byId('names').replaceChildren(...options);
  byId('classes').replaceChildren(...buttons);
}

function show(number, place) {
  if (number < 0 || number >= sections.length) return;
  const { title, start, count } = sections[number];
  if (number !== section) {
    cards = [];
    byId('grid').replaceChildren();
    byId('main').scrollTop = 0;
    // After naming unknown groups, one key must not decide a whole batch by accident.
    if (!sections[number].unknown) byId('scope-target').checked = true;
  }
  section = number;
  position = Math.max(0, Math.min(place, count - 1));
  addCards(position + CARDS_AT_ONCE);
  cards.forEach(paintCard);
  cards[position].scrollIntoView({ block: 'nearest' });
  const target = targets[start + position];
  const where = target.box ? `\nBox: ${target.box.map(Math.round).join(', ')}` : '';
  byId('grid').setAttribute('aria-activedescendant', cards[position].id);
  byId('heading').textContent = title;
  byId('group-size').textContent = `the group of ${count}`;
  byId('detail').replaceChildren(picture(target));
  const verdict = target.unknown ? 'Unknown. The nearest class' : 'Predicted';
  byId('facts').textContent =
    `${verdict}: ${prediction(target)}\n${content.images[target.image].relative}${where}`;
  paintSections();
  paintClasses();
  byId('sections').children[section].scrollIntoView({ block: 'nearest' });
}

// Input

function onKey(event) {
  if (event.target === byId('name')) {
    if (event.key === 'Escape') leaveName();
    return;
  }
  const columns = () => getComputedStyle(byId('grid')).gridTemplateColumns.split(' ').length;
  const move = (step) => show(section, position + step);
  const group = event.shiftKey;
  const saveIfAny = () => byId('save').click();
  const withControl = { z: undo, s: saveIfAny };
  const alone = {
    arrowleft: () => move(-1),
    arrowright: () => move(1),
    arrowup: () => move(-columns()),
    arrowdown: () => move(columns()),
    n: () => show(section + 1, 0),
    p: () => show(section - 1, 0),
    a: () => decide('accepted', undefined, group),
    r: () => decide('rejected', undefined, group),
    c: () => decide(undefined, undefined, group),
    l: () => enterName(group),
    g: () => byId(byId('scope-group').checked ? 'scope-target' : 'scope-group').click(),
    u: undo,
    s: saveIfAny,
  };
  classNames.slice(0, 9).forEach((name, number) => {
    alone[number + 1] = () => decide('accepted', name, group);
  });
  const handlers = event.ctrlKey || event.metaKey ? withControl : alone;
  // The key's place stands in for its letter under Shift, and in other alphabets.
  const place = event.code.replace(/^(Key|Digit|Numpad)/, '').toLowerCase();
  const handler = handlers[/^([a-z]|arrow.*)$/i.test(event.key) ? event.key.toLowerCase() : place];
  if (handler && !event.altKey) {
    event.preventDefault();
    handler();
  }
}

function start() {
  sections.forEach(({ title }, number) => {
    const button = byId('sections').appendChild(element('button', title));
    button.append(element('small'));
    button.addEventListener('click', () => show(number, 0));
  });
  const onClick = (id, handler) => byId(id).addEventListener('click', handler);
  onClick('accept', (event) => decide('accepted', undefined, event.shiftKey));
  onClick('reject', (event) => decide('rejected', undefined, event.shiftKey));
  onClick('clear', (event) => decide(undefined, undefined, event.shiftKey));
  onClick('undo', undo);
  onClick('save', save);
  byId('relabel').addEventListener('focusout', ({ relatedTarget }) => {
    if (byId('relabel').contains(relatedTarget)) return;
    if (byId('name').dataset.group === 'true') say('');
    delete byId('name').dataset.group;
  });
  byId('relabel').addEventListener('submit', (event) => {
    event.preventDefault();
    labelAsTyped();
  });
  document.addEventListener('keydown', onKey);
  // The same page may be open in another tab.
  addEventListener('storage', () => {
    restore();
    show(section, position);
  });
  addEventListener('beforeunload', (event) => isKept || event.preventDefault());
  restore();
  if (!targets.length) {
    byId('heading').textContent = 'The model found no target.';
    paintSections();
    return;
  }
  const last = actions.at(-1) ?? { section, position };
  show(last.section, last.position);
  const extend = ([{ isIntersecting }]) => {
    if (!isIntersecting || cards.length === sections[section].count) return;
    addCards(cards.length + CARDS_AT_ONCE);
    // A large screen may still show the end of the cards.
    observer.unobserve(byId('more'));
    observer.observe(byId('more'));
  };
  const observer = new IntersectionObserver(extend, { root: byId('main'), rootMargin: '400px' });
  observer.observe(byId('more'));
  byId('grid').focus({ preventScroll: true });
}

start();
